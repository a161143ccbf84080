"""When a cron expression fires. Times are compared in UTC, where no hour is skipped or repeated."""

import heapq
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

_NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_YEARS_SEARCHED = 50  # an expression may match only times that the clocks skip


class Clock:
    """CronSim finds the wall-clock times. Its own rules for daylight saving differ between five fields and six."""

    def __init__(self, cron: str, timezone: str) -> None:
        fields = _NAMED.get(cron.strip().lower(), cron).upper().split()
        fields = ["0", *fields] if len(fields) == 5 else fields
        self.expression, self.zone = " ".join(fields), ZoneInfo(timezone)
        try:
            CronSim(self.expression, datetime.now())
        except CronSimError as error:
            raise ValueError(f"{str(error).lower()} in {cron!r}") from None
        self.is_fixed = not any(field.startswith("*") for field in fields[1:3])  # the minute and the hour

    def __str__(self) -> str:
        return f"{self.expression} {self.zone.key}"

    def after(self, moment: datetime) -> Iterator[datetime]:
        """A fixed time that the clocks skip fires when they land, and one that they repeat fires the first time.

        Other expressions fire whenever the clocks show a time that matches.
        """
        local = moment.astimezone(self.zone)
        ticks = self._ticks(local, fold=0)
        if not self.is_fixed:
            ticks = heapq.merge(ticks, self._ticks(local - repeated_by(local), fold=1))
        for tick in ticks:
            if tick > moment:
                yield (moment := tick)

    def latest(self, now: datetime) -> datetime | None:
        """Wall-clock order isn't that of time in a repeated hour, so the last stretch is counted forwards."""
        earlier = next(self._ticks(now.astimezone(self.zone), fold=0, backwards=True), None)
        return max(takewhile(lambda tick: tick <= now, self.after(earlier or now)), default=earlier)

    def _ticks(self, start: datetime, fold: int, backwards: bool = False) -> Iterator[datetime]:
        """`fold` chooses the first or the second occurrence of a repeated time."""
        for wall in CronSim(self.expression, start.replace(tzinfo=None), backwards):
            if abs(wall.year - start.year) > _YEARS_SEARCHED:
                return
            local = wall.replace(tzinfo=self.zone)
            while self.is_fixed and _is_skipped(local):
                local = local.replace(second=0) + timedelta(minutes=1)
            if not _is_skipped(local):
                yield local.replace(fold=fold).astimezone(UTC)


def repeated_by(local: datetime) -> timedelta:
    """How far the clocks go back over this time: zero if they show it once, and negative if they skip it."""
    return local.replace(fold=1).astimezone(UTC) - local.replace(fold=0).astimezone(UTC)


def _is_skipped(local: datetime) -> bool:
    return repeated_by(local) < timedelta(0)
