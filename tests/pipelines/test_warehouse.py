import shutil
from datetime import date
from decimal import Decimal
from pathlib import Path

from tests.formats.conftest import empty_postgres, postgres  # noqa: F401
from tests.formats.sql import execute

PROJECT = Path(__file__).parents[2] / "pipelines" / "warehouse"
REVENUE = "SELECT ordered_on, city, revenue FROM revenue ORDER BY 1, 2"


def test_two_nights(empty_postgres, tmp_path, cli):  # noqa: F811
    def pyplyne(*arguments):
        done = cli(*arguments, env={"SHOP_URI": empty_postgres})
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    shutil.copytree(PROJECT, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*db", ".pyplyne"))
    execute(empty_postgres, *(PROJECT / "shop.sql").read_text().split(";")[:-1])
    assert "1 passed" in pyplyne("test")
    pyplyne("schedule", "tick", "--now", "2024-03-02T06:00:00Z")
    execute(
        empty_postgres,
        "UPDATE customers SET city = 'Rome' WHERE id = 1",
        "UPDATE orders SET status = 'cancelled', updated_at = '2024-03-02 12:00' WHERE id = 3",
        "INSERT INTO orders VALUES (4, 1, '2024-03-01', 1, 'paid', '2024-03-01 23:00')",  # older than the watermark
        "INSERT INTO orders VALUES (5, 1, '2024-03-03', 7, 'paid', '2024-03-03 01:00')",
        "UPDATE orders SET amount = 99 WHERE id = 1",  # with no new updated_at, so only a full read would see it
    )
    pyplyne("schedule", "tick", "--now", "2024-03-03T06:00:00Z")
    assert execute(f"duckdb:///{tmp_path}/prod.duckdb", REVENUE) == [
        (date(2024, 2, 1), "Oslo", Decimal("10.00")),
        (date(2024, 3, 1), "Oslo", Decimal("26.50")),
        (date(2024, 3, 3), "Rome", Decimal("7.00")),
    ]
    assert not (tmp_path / "dev.db").exists()
    for _ in range(2):
        pyplyne("run", ".", "--env", "dev", "-p", "run_date=2024-03-03")
        expected = [("2024-02-01", "Rome", 99), ("2024-03-01", "Rome", 26.5), ("2024-03-03", "Rome", 7)]
        assert execute(f"sqlite:///{tmp_path}/dev.db", REVENUE) == expected
    pyplyne("backfill", ".", "--env", "dev", "--over", "run_date=2024-03-03..2024-03-04", "-p", "window=0")
    assert execute(f"sqlite:///{tmp_path}/dev.db", REVENUE) == expected
