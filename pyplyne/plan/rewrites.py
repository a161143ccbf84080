"""The ways in which a pass may depart from its plans as written."""

from enum import Enum


class Rewrite(Enum):
    """Each value is the wording for --explain."""

    TOP_ROWS = "finds the top rows{place} unordered, and again in order if any of them tie"
    LATE_ROWS = "finds each group's best keys{place} first, and fetches only the rows that have them"
    COMPUTED_FIRST = "computes the table{place} first, and keeps it for its readers"
    RANGES = "sorts the table{place} one range of its first key at a time"
    PARTITIONS = "computes the groups{place} a part of the keys at a time"
    KEY_CODES = "groups the table{place} by integer codes for its text keys"
    NUMBERED = "the {step}{place} may not fit in the memory budget, so it goes by row numbers and can spill"
    EARLY_AGGREGATION = "aggregates before the join{place}"
    SHARED_SCAN = "one scan of the table{place} feeds {aggregates} aggregates"
    PARSED_ONCE = "parses the table{place} once, into a temporary file"
    STAGED_AGGREGATE = "computes the aggregate{place} by itself, to bound memory"
    BY_FILE = "{source} is aggregated file by file: {read} of {files} files read"
    PUSHDOWN = "{source} is read with: {query}"
    SAME_COLUMNS = "{node} needn't {job}, as the columns that this uses are unchanged"
    NEW_ROWS = "{output} gains the rows of new files: {read} of {files} files read"
    KEPT = "{table} is kept for later runs"
    FROM_CACHE = "{table} comes from the cache"
    CUT = "cut, as the plan is {reason}: keeps {columns}"
    RERUN = "the pass failed, so it is run again without {without}"


# These can fail where the plan as written would not: on a tie, and on a row that a later step drops. They never give
# other rows, so a pass that fails is run again without them, dropping them in this order.
SPECULATIVE = {
    Rewrite.TOP_ROWS: "unordered top rows",
    Rewrite.EARLY_AGGREGATION: "early aggregation",
    **dict.fromkeys(
        (Rewrite.COMPUTED_FIRST, Rewrite.LATE_ROWS, Rewrite.RANGES, Rewrite.PARTITIONS, Rewrite.KEY_CODES),
        "computing tables ahead",
    ),
}
