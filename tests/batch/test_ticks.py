from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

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


def test_seconds_follow_the_same_rules():
    clock = Clock("15,45 30 2 * * *", "Europe/Berlin")
    ticks = islice(clock.after(datetime.fromisoformat("2024-03-30T12:00Z")), 2)
    assert [f"{tick:%d %H:%M:%S}" for tick in ticks] == ["31 01:00:00", "01 00:30:15"]
    assert local(clock, "2024-10-26T12:00Z", 3) == ["27 02:30+0200", "27 02:30+0200", "28 02:30+0100"]


def test_an_expression_that_matches_only_skipped_times_never_fires():
    clock, now = Clock("*/30 2 * 3 0L", "Europe/Berlin"), datetime(2060, 1, 1, tzinfo=UTC)
    assert (list(clock.after(now)), clock.latest(now)) == ([], None)


CHANGES = [
    ("Europe/Berlin", "2024-03-31T01:00Z"),
    ("Europe/Berlin", "2024-10-27T01:00Z"),
    ("America/Santiago", "2024-09-08T04:00Z"),  # at midnight
    ("America/Santiago", "2024-04-07T03:00Z"),
    ("Australia/Lord_Howe", "2024-10-05T15:30Z"),  # by half an hour
    ("Australia/Lord_Howe", "2024-04-06T15:00Z"),
    ("Antarctica/Troll", "2024-10-27T01:00Z"),  # by two hours
    ("Pacific/Apia", "2011-12-30T10:00Z"),  # by a day
    ("Asia/Kathmandu", "2024-01-01T00:00Z"),  # not at all
]
MINUTES = {"0": [0], "30": [30], "15,45": [15, 45], "*/15": [0, 15, 30, 45]}
HOURS = {"0": [0], "2": [2], "23": [23], "1-3": [1, 2, 3], "*": range(24), "*/2": range(0, 24, 2)}
STEP = timedelta(minutes=15)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(*map(st.sampled_from, (CHANGES, ["", "0 "], list(MINUTES), list(HOURS))), st.integers(-9000, 9000))
def test_ticks_are_those_of_someone_who_watches_the_clock(change, second, minute, hour, seconds_from_change):
    clock, middle = Clock(f"{second}{minute} {hour} * * *", change[0]), datetime.fromisoformat(change[1])
    moments = [middle + STEP * step for step in range(-220, 220)]
    walls = [moment.astimezone(clock.zone).replace(tzinfo=None) for moment in moments]
    expected, reached = [], walls[0] - STEP
    for moment, wall in zip(moments, walls, strict=True):
        newly_passed = [wall - STEP * step for step in range((wall - reached) // STEP)]
        times = [wall] if "*" in minute + hour else newly_passed
        if any(time.minute in MINUTES[minute] and time.hour in HOURS[hour] for time in times):
            expected.append(moment)
        reached = max(reached, wall)
    for now in (middle + timedelta(seconds=seconds_from_change), expected[len(expected) // 2]):
        assert list(takewhile(lambda tick: tick <= moments[-1], clock.after(now))) == [t for t in expected if t > now]
        assert clock.latest(now) == max(tick for tick in expected if tick <= now)
