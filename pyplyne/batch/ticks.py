"""When a cron expression fires. Times are compared in UTC, where no hour is skipped or repeated."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice, takewhile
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


class Clock:
    def __init__(self, cron: str, timezone: str) -> None:
        self.expression, self.zone = _NAMED.get(cron.strip().lower(), cron), ZoneInfo(timezone)
        try:
            CronSim(self.expression, datetime.now(self.zone))
        except CronSimError as error:
            raise ValueError(f"{str(error).lower()} in {cron!r}") from None

    def after(self, moment: datetime) -> Iterator[datetime]:
        """A fixed time that the clocks skip fires when they land, and one that they repeat fires the first time."""
        for tick in CronSim(self.expression, moment.astimezone(self.zone)):
            if tick.astimezone(UTC) > moment:
                yield (moment := tick.astimezone(UTC))

    def latest(self, now: datetime) -> datetime | None:
        """Going backwards alone can miss a tick around a change of the clocks."""
        earlier = [t.astimezone(UTC) for t in islice(CronSim(self.expression, now.astimezone(self.zone), True), 2)]
        found = [*earlier, *takewhile(lambda tick: tick <= now, self.after(min(earlier, default=now)))]
        return max((tick for tick in found if tick <= now), default=None)
