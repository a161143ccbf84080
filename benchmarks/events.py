"""Seeded web events at any size, and the jobs that read them."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.jobs import Job, generated

EVENTS_PER_USER, PAGES, DAYS = 40, 5000, 30
START = np.datetime64("2025-01-01", "us")


def _events(rows: int, start: int, count: int, busiest: float = 0.0) -> pl.DataFrame:
    random = np.random.default_rng([1, start])
    users = random.integers(max(1, rows // EVENTS_PER_USER), size=count)
    return pl.DataFrame(
        {
            "id": np.arange(start, start + count),
            "user": np.where(random.random(count) < busiest, 0, users),
            "time": START + random.integers(DAYS * 86_400_000_000, size=count),
            "page": "/page/" + pl.Series(random.integers(PAGES, size=count)).cast(pl.String),
            "cents": random.integers(100_000, size=count),
            "note": pl.Series(np.frombuffer(random.bytes(16 * count).hex().encode(), "S32")).cast(pl.String),
        }
    )


def events(rows: int, ending: str = "parquet") -> Path:
    """In no order but that of `id`."""
    return generated(f"events.{ending}", rows, partial(_events, rows))


def skewed_events(rows: int) -> Path:
    """One user has a third of them."""
    return generated("skewed-events.parquet", rows, partial(_events, rows, busiest=1 / 3))


def payments(rows: int) -> Path:
    """One for each event, in another order."""

    def piece(start: int, count: int) -> pl.DataFrame:
        fees = np.random.default_rng([2, start]).integers(500, size=count)
        return pl.DataFrame({"id": np.arange(start, start + count) * 2_147_483_647 % rows, "fee": fees})

    return generated("payments.parquet", rows, piece)


def nested_events(rows: int) -> Path:
    """JSON Lines of an eighth as many events, which for 10 million makes about 270 MB."""

    def piece(start: int, count: int) -> pl.DataFrame:
        user, cents = pl.col.user, pl.col.cents
        return _events(rows, start, count).select(
            "id",
            pl.col.time.dt.to_string("%Y-%m-%dT%H:%M:%S"),
            user=pl.struct(id=user, country=pl.format("c{}", user % 50), plan=pl.format("plan{}", user % 3)),
            event=pl.struct("page", "cents", "note"),
            tags=pl.concat_list(pl.format("tag{}", cents % 7), pl.format("tag{}", cents % 11)),
        )

    return generated("events.jsonl", rows // 8, piece)


def gzipped_events(rows: int) -> Path:
    return events(rows * 3 // 10, "csv.gz")


LATEST = Job(
    "Latest row per user",
    {"events": events},
    'read_parquet("{events}") |> arrange(desc(time)) |> distinct(user) |> write_parquet("latest.parquet")',
    {"latest": "FROM '{events}' QUALIFY row_number() OVER (PARTITION BY user ORDER BY time DESC) = 1"},
)
TOP = Job(
    "Top 3 per page",
    {"events": events},
    """
read_parquet("{events}")
  |> where(row_number() <= 3, by=page, order=[desc(cents), id])
  |> write_parquet("top.parquet")
""",
    {"top": "FROM '{events}' QUALIFY row_number() OVER (PARTITION BY page ORDER BY cents DESC, id) <= 3"},
)
SESSIONS = Job(
    "Sessions",
    {"events": events},
    """
read_parquet("{events}")
  |> mutate(starts = coalesce(time - lag(time) > minutes(30), True), by=user, order=time)
  |> group_by(user)
  |> summarize(sessions = sum(starts), pages = n_distinct(page), cents = sum(cents))
  |> write_parquet("sessions.parquet")
""",
    {
        "sessions": """
            SELECT user, sum(starts::INT) AS sessions, count(DISTINCT page) AS pages, sum(cents) AS cents
            FROM (
                SELECT *, coalesce(
                    time - lag(time) OVER (PARTITION BY user ORDER BY time) > INTERVAL 30 MINUTE, true
                ) AS starts
                FROM '{events}'
            )
            GROUP BY user"""
    },
)
SORT = Job(
    "Sort of all columns",
    {"events": events},
    'read_parquet("{events}") |> arrange(user, time) |> write_parquet("sorted.parquet")',
    {"sorted": "FROM '{events}' ORDER BY user, time"},
    ordered=True,
)
JOIN = Job(
    "Join of two large tables",
    {"events": events, "payments": payments},
    'read_parquet("{events}") |> join(read_parquet("{payments}"), on=id) |> write_parquet("joined.parquet")',
    {"joined": "FROM '{events}' JOIN '{payments}' USING (id)"},
)
NESTED = Job(
    "Nested JSON Lines",
    {"events": nested_events},
    """
read_jsonl("{events}")
  |> where(event.cents > 100)
  |> group_by(country = user.country, plan = user.plan)
  |> summarize(n = count(), cents = sum(event.cents), tags = sum(len(tags)))
  |> write_parquet("countries.parquet")
""",
    {
        "countries": """
            SELECT e.user.country, e.user.plan, count(*) AS n, sum(event.cents) AS cents, sum(len(tags)) AS tags
            FROM '{events}' e WHERE event.cents > 100 GROUP BY ALL"""
    },
)
GZIP = Job(
    "Gzip CSV",
    {"events": gzipped_events},
    """
read_csv("{events}")
  |> group_by(page)
  |> summarize(n = count(), cents = sum(cents), latest = max(time))
  |> write_parquet("pages.parquet")
""",
    {"pages": "SELECT page, count(*) AS n, sum(cents) AS cents, max(time) AS latest FROM '{events}' GROUP BY page"},
)


def prices(rows: int) -> Path:
    """One for every ten events."""

    def piece(start: int, count: int) -> pl.DataFrame:
        return _events(rows, rows + start, count).select("page", "time", price="cents")

    return generated("prices.parquet", rows // 10, piece)


VISITORS = Job(
    "Top pages by distinct users",
    {"events": events},
    """
read_parquet("{events}")
  |> group_by(page)
  |> summarize(users = n_distinct(user), n = count(), usual = mean(cents))
  |> arrange(desc(users), page)
  |> head(10)
  |> write_parquet("visitors.parquet")
""",
    {
        "visitors": """
            SELECT page, count(DISTINCT user) AS users, count(*) AS n, avg(cents) AS usual
            FROM '{events}' GROUP BY page ORDER BY users DESC, page LIMIT 10"""
    },
    ordered=True,
)
BUSIEST = Job(
    "Top ten of ten million groups",
    {"events": events},
    """
read_parquet("{events}")
  |> group_by(user, m = minute(time), page)
  |> summarize(n = count())
  |> arrange(desc(n), user, m, page)
  |> head(10)
  |> write_parquet("busiest.parquet")
""",
    {
        "busiest": """
            SELECT user, minute(time) AS m, page, count(*) AS n
            FROM '{events}' GROUP BY ALL ORDER BY n DESC, user, m, page LIMIT 10"""
    },
    ordered=True,
)
STRINGS = Job(
    "Searching and cutting text",
    {"events": events},
    r"""
read_parquet("{events}")
  |> where(like(note, "%a%f%") and not page.endswith("7"))
  |> mutate(number = int(extract(page, r"/(\d+)$")), tag = note[:2].upper(), rest = note.replace("0", ""))
  |> group_by(tag, section = page.split("/")[1])
  |> summarize(n = count(), top = max(number), size = mean(len(rest)))
  |> write_parquet("tags.parquet")
""",
    {
        "tags": r"""
            SELECT upper(note[:2]) AS tag, split_part(page, '/', 2) AS section, count(*) AS n,
                max(regexp_extract(page, '/(\d+)$', 1)::BIGINT) AS top, avg(length(replace(note, '0', ''))) AS size
            FROM '{events}' WHERE note LIKE '%a%f%' AND NOT ends_with(page, '7') GROUP BY ALL"""
    },
)
PIVOT = Job(
    "Pivot of users by day",
    {"events": events},
    """
read_parquet("{events}")
  |> select(user, d = day(time), cents)
  |> pivot(names=d, values=sum(cents))
  |> write_parquet("days.parquet")
""",
    {"days": "PIVOT (SELECT user, day(time) AS d, cents FROM '{events}') ON d USING sum(cents)"},
)
AS_OF = Job(
    "As-of join",
    {"events": events, "prices": prices},
    """
read_parquet("{events}")
  |> join_asof(read_parquet("{prices}"), on=time, by=page)
  |> select(id, page, time, cents, price)
  |> write_parquet("priced.parquet")
""",
    {
        "priced": """
            SELECT id, e.page, e.time, cents, price
            FROM '{events}' e ASOF LEFT JOIN '{prices}' p ON e.page = p.page AND e.time >= p.time"""
    },
)
