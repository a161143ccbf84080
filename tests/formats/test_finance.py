import shutil
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest

from pyplyne import Pipeline

PIPELINES = Path(__file__).parents[2] / "pipelines"


@pytest.fixture
def finance():
    shutil.copytree(PIPELINES / "data", "data")
    return Pipeline.load(shutil.copy(PIPELINES / "finance.ply", "."))


def test_the_export_is_cleaned_and_reconciled(finance):
    finance.run()
    ledger = pl.read_parquet("out/ledger.parquet")
    assert (ledger.height, ledger["amount"].sum()) == (13, Decimal("8227.75"))
    assert ledger["account", "payee", "amount"].row(2) == ("0650", "Büromöbel Süd", Decimal("-1196.40"))
    assert pl.read_excel("out/cash_flow.xlsx")["Revenue"].to_list() == [12480, 12362.72, 14756.78]


def test_a_lost_entry_publishes_nothing(finance):
    export = Path("data/bank-export.csv")
    export.write_bytes(b"".join(line for line in export.read_bytes().splitlines(True) if b"000107" not in line))
    with pytest.raises(Exception, match="don't add up"):
        finance.run()
    assert not Path("out").exists()
