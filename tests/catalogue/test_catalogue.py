import pytest

from docs import reference
from pyplyne.catalogue import BY_ATTRIBUTE, FUNCTIONS
from tests.evaluation import execute

ENTRIES = [*BY_ATTRIBUTE.values(), *FUNCTIONS.values()]


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.implementation)
def test_the_example_uses_the_entry_and_prints_what_it_says(entry, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    execute(entry.example)
    assert entry.name in entry.example
    assert capsys.readouterr().out.strip() == entry.prints.strip()


def test_the_reference_page_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "run `python docs/reference.py`"
