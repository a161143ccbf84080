from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest

from pyplyne.batch.ticks import Clock


def local(clock, start, count):
    ticks = islice(clock.after(datetime.fromisoformat(start)), count)
    return [f"{tick.astimezone(clock.zone):%d %H:%M%z}" for tick in ticks]


def test_a_skipped_time_fires_once_when_the_clocks_land():
    clock = Clock("0,30 2 * * *", "Europe/Berlin")
    assert local(clock, "2024-03-30T12:00Z", 3) == ["31 03:00+0200", "01 02:00+0200", "01 02:30+0200"]


def test_a_repeated_time_fires_once_but_hourly_jobs_keep_their_pace():
    assert local(Clock("30 2 * * *", "Europe/Berlin"), "2024-10-26T12:00Z", 2) == ["27 02:30+0200", "28 02:30+0100"]
    hourly = local(Clock("@hourly", "Europe/Berlin"), "2024-10-26T23:30Z", 3)
    assert hourly == ["27 02:00+0200", "27 02:00+0100", "27 03:00+0100"]


@pytest.mark.parametrize("cron", ["30 2 * * *", "30 1 * * *", "*/20 * * * *", "15,45 0-3 * * *", "@daily"])
@pytest.mark.parametrize(
    ("zone", "day"),
    [("America/Chicago", "2024-03-09"), ("America/Chicago", "2024-11-02"), ("America/Santiago", "2024-09-07")],
)
def test_the_latest_tick_agrees_with_counting_forwards(cron, zone, day):
    clock, start = Clock(cron, zone), datetime.fromisoformat(day).replace(tzinfo=UTC)
    ticks = list(islice(clock.after(start - timedelta(days=2)), 400))
    for minutes in range(24 * 60, 36 * 60, 10):
        now = start + timedelta(minutes=minutes)
        assert clock.latest(now) == max(tick for tick in ticks if tick <= now)
        assert next(clock.after(now)) == min(tick for tick in ticks if tick > now)
