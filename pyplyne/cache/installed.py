"""Tells the user's own code, which a key looks into, from installed code, which it only names."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pyplyne
from pyplyne.cache.digests import is_installed
from pyplyne.cache.module_files import whereabouts

Namespace = Mapping[str, Any]

_NOT_LOCAL = tuple(os.path.join(os.path.dirname(module.__file__ or ""), "") for module in (os, pyplyne))


def is_local(namespace: Namespace) -> bool:
    """Whether it is the user's own code."""
    if isinstance(file := namespace.get("__file__"), str):
        return not (is_installed(file) or file.startswith(_NOT_LOCAL))
    if "__path__" in namespace:
        return not any(map(is_installed, namespace["__path__"]))
    package = str(namespace.get("__name__")).partition(".")[0]
    if package in sys.builtin_module_names or package in sys.stdlib_module_names:
        return False
    around = getattr(sys.modules.get(package), "__dict__", namespace)  # native code makes modules without a file
    return around is namespace or package == "__main__" or is_local(around)


def namespace_of(value: type) -> Namespace:
    return getattr(sys.modules.get(value.__module__), "__dict__", {})


def is_named_in(namespace: Namespace, value: Any) -> bool:
    """Otherwise installed code has made it to order, perhaps out of the user's."""
    with suppress(KeyError, AttributeError):
        first, *rest = value.__qualname__.split(".")
        found = namespace[first]
        for name in rest:
            found = getattr(found, name)
        return found is value
    return False


def exporter(function: Any) -> str | None:
    """The installed module that offers it under its name. `random.shuffle` is a method, whose state doesn't count."""
    owner = getattr(function, "__self__", None)
    for name in (getattr(function, "__module__", None), type(owner).__module__):
        namespace = getattr(sys.modules.get(name or ""), "__dict__", None)
        if not namespace or is_local(namespace):
            continue
        if namespace.get(getattr(function, "__name__", "")) is function or is_named_in(namespace, function):
            return name
    return None


def versions(package: str) -> object:
    """What is installed under this name. For the standard library, Python's own version."""
    places = whereabouts(package)[1]
    if not places or not is_installed(places[0]):
        return sys.version
    installs = os.listdir(os.path.dirname(places[0]))
    return sorted(name for name in installs if name.lower().startswith(f"{package.lower()}-"))
