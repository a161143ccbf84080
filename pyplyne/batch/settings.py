"""The one reader of `pyplyne.toml`."""

import os
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from pyplyne.diagnostics import UsageError, did_you_mean, with_hint
from pyplyne.runner.project import CONFIG, root_of

# For each key of a table: the test of its value, and that test in words.
Keys = Mapping[str, tuple[Callable[[Any], bool], str]]

COUNT = (lambda value: type(value) is int and value > 0, "a whole number, 1 or more")
SIZE = (lambda value: type(value) in (str, int), 'a size, like "4GB"')
_RUN_KEYS: Keys = {"jobs": COUNT, "memory": SIZE}
_ENVIRONMENT_KEYS: Keys = {"params": (lambda value: isinstance(value, dict), 'a table, like { out = "live" }')}
JOB_HINT = "a job starts with [jobs.NAME]"


class ProjectSettings(NamedTuple):
    root: str
    saved: datetime | None = None  # when the file last changed; None if there is none
    parallel_jobs: int | None = None  # `jobs = N`, or the same under [run] where the file has [jobs.NAME] too
    environments: Mapping[str, Mapping[str, object]] = {}  # each one's parameters
    scheduled: Mapping[str, object] = {}  # each job's table, which `jobs.py` checks
    memory: int | None = None  # in bytes; at the top of the file, or under [run]


def settings_for(path: str) -> ProjectSettings:
    """Those of the project that a pipeline or a folder is in."""
    root = root_of(path)
    return read_settings(root) if os.path.isfile(os.path.join(root, CONFIG)) else ProjectSettings(root)


def read_settings(root: str) -> ProjectSettings:
    import tomllib

    from pyplyne.batch.param_files import params_in

    try:
        with open(os.path.join(root, CONFIG), encoding="utf-8-sig") as file:
            config = tomllib.loads(file.read())
            saved = datetime.fromtimestamp(os.fstat(file.fileno()).st_mtime, UTC)
    except OSError as error:
        refusal = UsageError(f"can't read {CONFIG} in {root}: {error.strerror}")
        raise with_hint(refusal, "run this in the folder that holds it, or add -C DIR") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{CONFIG}: {error}") from None
    for key in config.keys() - {"jobs", "env", "run", "memory"}:
        raise mistake(key, "isn't a setting", f"{JOB_HINT}, and an environment with [env.NAME]")
    jobs, run = config.get("jobs", {}), checked("run", config.get("run", {}), _RUN_KEYS, "it starts with [run]")
    if COUNT[0](jobs) and "jobs" not in run:
        jobs, run = {}, {**run, "jobs": jobs}
    if "memory" in config and "memory" in run:
        raise mistake("memory", "is set both at the top and under [run]")
    memory = memory_in(run.get("memory", config.get("memory")), f"{CONFIG}: {'run.' * ('memory' in run)}memory")
    if not isinstance(jobs, dict):
        raise mistake("jobs", "must be a table, or the one count of tasks at a time", JOB_HINT)
    environments, hint = {}, "an environment starts with [env.NAME]"
    if not isinstance(tables := config.get("env", {}), dict):
        raise mistake("env", "must be a table", hint)
    for name, table in tables.items():
        params = checked(f"env.{name}", table, _ENVIRONMENT_KEYS, hint).get("params", {})
        environments[name] = params_in(params, f"{CONFIG}: env.{name}.params.")
    return ProjectSettings(root, saved, run.get("jobs"), environments, jobs, memory)


def memory_for(path: str, given: object = None, setting: str = "--memory") -> int | None:
    """The budget of a run, if anything sets one."""
    return (
        memory_in(given, setting)
        or memory_in(os.environ.get("PYPLYNE_MEMORY") or None, "PYPLYNE_MEMORY")
        or settings_for(path).memory
    )


def memory_in(size: object, setting: str) -> int | None:
    if size is None:
        return None
    from pyplyne.budget import parse_memory

    return parse_memory(size, setting)


def checked(where: str, table: object, keys: Keys, hint: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise mistake(where, "must be a table", hint)
    for key, value in table.items():
        if key not in keys:
            similar = did_you_mean(key, keys) or f"the settings are {', '.join(keys)}"
            raise mistake(f"{where}.{key}", "isn't a setting", similar)
        if not keys[key][0](value):
            raise mistake(f"{where}.{key}", f"must be {keys[key][1]}")
    return table


def mistake(key: str, message: str, hint: str | None = None) -> UsageError:
    return with_hint(UsageError(f"{CONFIG}: {key} {message}"), hint)
