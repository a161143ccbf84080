import pytest

from pyplyne.diagnostics import mentions_type
from pyplyne.formats.errors import naming


@pytest.mark.parametrize("kind", [ValueError, PermissionError])
def test_a_failure_is_labelled_once_whatever_its_words(kind):
    with pytest.raises(kind) as caught, naming("read", "*.csv"), naming("read", "a.csv"):
        raise kind("can't read the header")
    assert str(caught.value) == "can't read a.csv: can't read the header"


def test_python_names_the_type_that_it_refused():
    with pytest.raises(TypeError) as caught:
        len(1.5)
    assert mentions_type(caught.value, float) and not mentions_type(caught.value, int)
