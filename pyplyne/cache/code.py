"""The code behind an import, for `cache f(x)`."""

import ast
import os
import sys
from importlib.util import find_spec

from pyplyne.cache.digests import digest, digest_file
from pyplyne.cache.fingerprints import stamp_of


def code_digest(module: str, folder: str, loaded: dict[str, str]) -> str | None:
    """Of the source files that it reaches, and the installs of the packages.

    `loaded` has the digest of each source file as it was imported. None if what is in memory may be other code.
    """
    found: dict[str, object] = {}
    waiting = [module.partition(".")[0]]
    while waiting:
        name = waiting.pop()
        if name in found:
            continue
        places = _places(name)
        if not places or "-packages" in places[0]:
            found[name] = [stamp_of(place)[:2] for place in places]
            continue
        files = [file for place in places for file in _python_files(place)]
        found[name] = digests = [(file, digest_file(file)) for file in files]
        in_memory = {
            getattr(sys.modules[other], "__file__", None)
            for other in list(sys.modules)
            if other.partition(".")[0] == name
        }
        if any(
            file in in_memory and loaded.get(file, None if file.startswith(folder) else text) != text
            for file, text in digests
        ):
            return None
        for file in files:
            waiting += _imports(file, folder)
    return digest(sorted(found.items()))


def _places(name: str) -> list[str]:
    if name in sys.stdlib_module_names:
        return []
    try:
        spec = find_spec(name)
    except (ImportError, ValueError):
        return []
    if spec is None or name == "pyplyne":
        return []
    return list(spec.submodule_search_locations or ([spec.origin] if spec.has_location and spec.origin else []))


def _python_files(place: str) -> list[str]:
    if os.path.isfile(place):
        return [place]
    return sorted(
        os.path.join(where, name) for where, _, names in os.walk(place) for name in names if name.endswith(".py")
    )


def _imports(file: str, folder: str) -> list[str]:
    with open(file, "rb") as opened:
        text = opened.read()
    if b"import_module" in text or b"__import__" in text:  # it may reach anything beside the pipeline
        beside = [
            name
            for name in os.listdir(folder)
            if name.endswith(".py") or os.path.isfile(os.path.join(folder, name, "__init__.py"))
        ]
        names = [name.removesuffix(".py") for name in beside]
    else:
        names = []
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return names
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return [name.partition(".")[0] for name in names]
