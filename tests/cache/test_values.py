import decimal
import sys
import types

from pyplyne.cache import values


def test_a_module_is_not_known_by_the_start_of_its_name(monkeypatch):
    module = types.ModuleType("decimals")
    exec("class Rate: pass", vars(module))
    monkeypatch.setitem(sys.modules, "decimals", module)
    assert values.is_plain(decimal.Decimal(1))
    assert not values.is_plain(module.Rate())
