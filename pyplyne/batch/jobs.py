"""The jobs in `pyplyne.toml`."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from graphlib import CycleError
from zoneinfo import available_timezones

from pyplyne.batch.environments import environment_params, overridden
from pyplyne.batch.param_files import params_in
from pyplyne.batch.settings import JOB_HINT, SIZE, Keys, ProjectSettings, checked, memory_in, mistake, read_settings
from pyplyne.batch.ticks import Clock, repeated_by
from pyplyne.dag.ordering import in_order
from pyplyne.diagnostics import did_you_mean
from pyplyne.runner.project import CONFIG

_PLACEHOLDER = re.compile(r"\{([A-Za-z_]+)\}")
_PLACEHOLDERS: dict[str, Callable[[datetime], str]] = {
    "date": lambda tick: tick.date().isoformat(),
    "time": lambda tick: tick.time().isoformat(),
    "datetime": lambda tick: (tick if repeated_by(tick) else tick.replace(tzinfo=None)).isoformat(),
}


@dataclass
class ScheduledJob:
    name: str
    folder: str  # the configuration's, and the working directory of its runs
    saved: datetime  # when the configuration last changed
    pipeline: str
    cron: str
    timezone: str = "UTC"
    targets: Sequence[str] = ()
    params: Mapping[str, object] = field(default_factory=dict)
    retries: int = 0
    timeout: float | None = None
    memory: int | None = None  # in bytes
    keep_going: bool = False
    catch_up: bool = False
    on_failure: Sequence[str] = ()
    after: Sequence[str] = ()
    env: str | None = None
    env_params: Mapping[str, object] = field(default_factory=dict)

    @property
    def clock(self) -> Clock:
        return Clock(self.cron, self.timezone)

    def trigger_at(self, tick: datetime) -> str:
        """What the history says started that tick's run."""
        return f"{self.name} at {tick.astimezone(self.clock.zone).isoformat()}"

    def params_at(self, tick: datetime) -> dict[str, object]:
        local = tick.astimezone(self.clock.zone)
        return overridden(self.env_params, {name: _filled(value, local) for name, value in self.params.items()})


def _is_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


_KEYS: Keys = {
    "pipeline": (lambda value: isinstance(value, str), 'a file or a folder, like "sales.ply"'),
    "cron": (lambda value: isinstance(value, str), 'text, like "30 2 * * *" or "@daily"'),
    "timezone": (lambda value: isinstance(value, str), 'a name, like "Europe/Berlin"'),
    "targets": (_is_texts, 'a list of text, like ["totals+"]'),
    "params": (lambda value: isinstance(value, dict), 'a table, like { day = "{date}" }'),
    "retries": (lambda value: type(value) is int and value >= 0, "a whole number, 0 or more"),
    "timeout": (lambda value: type(value) in (int, float) and value > 0, "a number of seconds, more than 0"),
    "memory": SIZE,
    "keep_going": (lambda value: isinstance(value, bool), "true or false"),
    "catch_up": (lambda value: isinstance(value, bool), "true or false"),
    "on_failure": (_is_texts, 'a list of arguments, like ["./notify.sh"]'),
    "after": (_is_texts, 'a list of jobs, like ["load"]'),
    "env": (lambda value: isinstance(value, str), 'an environment\'s name, like "prod"'),
}


def read_jobs(folder: str) -> list[ScheduledJob]:
    project = read_settings(folder)
    jobs = [_job(name, project, table) for name, table in project.scheduled.items()]
    for job in jobs:
        for name in sorted(set(job.after) - project.scheduled.keys()):
            hint = did_you_mean(name, project.scheduled)
            raise mistake(f"jobs.{job.name}.after", f"names {name}, and there is no such job", hint)
    try:
        in_order(project.scheduled, ((first, job.name) for job in jobs for first in job.after))
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise mistake(f"jobs.{cycle[0]}.after", f"makes a cycle: {' after '.join(cycle)}") from None
    return jobs


def _job(name: str, project: ProjectSettings, table: object) -> ScheduledJob:
    where, folder, saved = f"jobs.{name}", project.root, project.saved
    assert saved
    settings = checked(where, table, _KEYS, JOB_HINT)
    for key in ("pipeline", "cron"):
        if key not in settings:
            raise mistake(f"{where}.{key}", "is missing", f"it is {_KEYS[key][1]}")
    job = ScheduledJob(name, folder, saved, **settings)
    job.memory = memory_in(settings.get("memory"), f"{CONFIG}: {where}.memory")
    job.params = _params(f"{where}.params", job.params)
    if not os.path.exists(path := os.path.join(folder, job.pipeline)):
        raise mistake(f"{where}.pipeline", f"names {job.pipeline}, and there is no such file or folder")
    if job.env is not None:
        job.env_params = environment_params(project, job.env, path)
    try:
        Clock("@daily", job.timezone)
    except (LookupError, ValueError, OSError):
        similar = did_you_mean(job.timezone, available_timezones())
        raise mistake(f"{where}.timezone", f"names {job.timezone!r}, which isn't a time zone", similar) from None
    try:
        _ = job.clock
    except ValueError as error:
        hint = "the fields are minute, hour, day of the month, month and day of the week"
        raise mistake(f"{where}.cron", f"isn't a schedule: {error}", hint) from None
    return job


def _params(where: str, table: Mapping[str, object]) -> dict[str, object]:
    params = params_in(table, f"{CONFIG}: {where}.")
    for name, value in params.items():
        for word in set(_PLACEHOLDER.findall(str(value))) - _PLACEHOLDERS.keys():
            raise mistake(f"{where}.{name}", f"has {{{word}}}", "the placeholders are {date}, {time} and {datetime}")
    return params


def _filled(value: object, tick: datetime) -> object:
    if isinstance(value, list):
        return [_filled(item, tick) for item in value]
    return _PLACEHOLDER.sub(lambda match: _PLACEHOLDERS[match[1]](tick), value) if isinstance(value, str) else value
