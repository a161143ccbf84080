"""The sizes from which a shortcut pays. No result depends on them, so tests lower them to reach every path.

Read them as `thresholds.NAME`, which sees such a change.
"""

from pyplyne.budget import budget_bytes

STEP_SHARE = 1 / 8  # of the memory budget, for rows that one step holds. Its working memory is several times that
SHARED_TABLE_BYTES = 1 << 20  # a table with several readers is computed once
KEPT_TABLE_BYTES = 2 << 20  # of input; the cache may keep a parsed file or a join
SMALL_TABLE_BYTES = 16 << 20  # a table is brought into memory when that saves any other work
LARGE_TABLE_BYTES = 32 << 20  # a plan is worth rewriting
SPILL_BYTES = 128 << 20  # rows that have to be kept go to disk
HELD_BYTES = 1 << 30  # of a table that has been split into parts; the rest goes to disk
STAGED_TABLE_BYTES = 1 << 30  # of input; the branches that share it run one at a time
JOIN_SIZE_RATIO = 3  # a table this much larger than the one it is joined with has several rows for each key
MANY_GROUPS = 1_000  # in a table's first rows, for splitting it by key to pay
DROPPED_SHARE = 0.5  # of a table's rows, for fetching the others late to pay
BATCH_ROWS = 500_000  # of a table that is read a piece at a time
FETCHED_ROWS = 50_000  # of one batch from a database
SAMPLED_ROWS = 1_000  # from which the types of a database table are guessed
UNMERGED_ROWS = 2_000_000  # of a shared scan's partial results, before they are merged to make room

# The time that Polars' optimiser takes grows with the cube of a plan's depth, and with the number of paths through it.
PLAN_DEPTH = 40
PLAN_PATHS = 24


# These are lower where the memory budget is small.


def step_bytes() -> float:
    return STEP_SHARE * budget_bytes()


def spill_bytes() -> float:
    return min(SPILL_BYTES, step_bytes() / 4)


def held_bytes() -> float:
    return min(HELD_BYTES, step_bytes())


def staged_table_bytes() -> float:
    return min(STAGED_TABLE_BYTES, step_bytes())


def room_for_groups() -> float:
    """Where a rewrite gathers them in memory. Beyond this it gives up."""
    return max(1 << 20, step_bytes() / 2)


def batch_rows(columns: int) -> int:
    return min(BATCH_ROWS, max(1000, int(step_bytes() / 40 / max(1, columns))))
