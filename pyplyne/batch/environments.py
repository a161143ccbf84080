"""The parameters that `--env NAME` sets."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain

from pyplyne.batch.settings import ProjectSettings, mistake, settings_for
from pyplyne.diagnostics import UsageError, did_you_mean, with_hint
from pyplyne.runner.project import CONFIG, module_name, pipelines_in
from pyplyne.runner.search import read_source
from pyplyne.runtime.parameters import WHEREVER_DECLARED

# Not the parser: an up-to-date run doesn't load it, and a mistake in another pipeline must not stop this one.
_DECLARATION = re.compile(r"^[ \t\ufeff]*param[ \t]+(\w+)", re.MULTILINE)


def with_environment(params: Mapping[str, object], name: str | None, path: str) -> dict[str, object]:
    """`params` win over those of the environment, which is one of the project that `path` is in."""
    return dict(params) if name is None else overridden(environment_params(settings_for(path), name, path), params)


def overridden(environment: Mapping[str, object], params: Mapping[str, object]) -> dict[str, object]:
    """A parameter that the environment sets has one value in all files, also when that is given apart."""
    usual = {key: params.get(key.removeprefix(WHEREVER_DECLARED), value) for key, value in environment.items()}
    return usual | dict(params)


def environment_params(project: ProjectSettings, name: str, path: str) -> dict[str, object]:
    if name not in project.environments:
        where = os.path.normpath(os.path.join(project.root, CONFIG))
        if not project.saved:
            raise with_hint(UsageError(f"there is no environment {name!r}"), f"add [env.{name}] to a {CONFIG}")
        listing = f"the environments are: {', '.join(project.environments) or 'none'}"
        hint = did_you_mean(name, project.environments) or listing
        raise with_hint(UsageError(f"{where} has no environment {name!r}"), hint)
    params, declared = project.environments[name], set[str]()
    for names in _declarations(project.root, path):
        declared |= names
        if params.keys() <= declared:
            break
    for key in sorted(params.keys() - declared):
        raise mistake(f"env.{name}.params.{key}", "is no pipeline's parameter", did_you_mean(key, declared))
    return {WHEREVER_DECLARED + key: value for key, value in params.items()}


def _declarations(root: str, path: str) -> Iterator[set[str]]:
    for file in chain([path], pipelines_in(root)):
        with suppress(UsageError):
            names = _DECLARATION.findall(read_source(file).text)
            yield {*names, *(f"{module_name(file, root)}.{name}" for name in names)}
