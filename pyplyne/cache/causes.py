"""Why a node runs or doesn't. Logic goes by the kind, and the words are for showing."""

import os
from enum import Enum
from typing import NamedTuple


class Why(Enum):
    UP_TO_DATE = "up to date"
    SAME_COLUMNS = "the columns that it uses are unchanged"
    GIVEN = "given"
    # What it depends on has changed.
    FIRST_RUN = "first run"
    CODE = "code changed"
    SOFTWARE = "PyPlyne, Polars or Python changed"
    CHANGED = "{} changed"
    NEW_VALUE = "{}: {} -> {}"
    NEW_FILE = "{} is new"
    LOST_FILE = "{} is gone"
    LEFT_BEHIND = "earlier Python has changed {}"
    UNSTEADY = "{} changed while it ran"
    # What it left behind won't do.
    OTHER_OUTPUT = "it writes elsewhere"
    OUTPUT_MISSING = "{} is missing"
    OUTPUT_EDITED = "{} was edited"
    NOT_STORED = "no stored result"
    NEEDED = "needed by {}"
    # Nothing can show that it is up to date.
    EFFECT = "{}"
    READS = "reads {}"
    WRITES = "writes {}"
    LATE_PATH = "its path is known only when it runs"
    CHANGED_IN_PLACE = "its value is changed in place"
    IMPORT = "imports Python code"
    MAY_HAVE_CHANGED = "{} may have changed"
    MAY_CHANGE = "{} may change"
    INPUT_MISSING = "an input is missing"
    FORCED = "forced"
    CACHE_OFF = "the cache is off"
    # It was skipped.
    FAILED = "{} failed"
    NOT_REACHED = "the run stopped before it"


_FROM_OUTSIDE = {Why.SOFTWARE, Why.CHANGED, Why.LEFT_BEHIND, Why.NEW_VALUE, Why.NEW_FILE, Why.LOST_FILE}


class Cause(NamedTuple):
    why: Why
    subjects: tuple[str, ...] = ()
    more: int = 0  # how many other files have changed too
    # All that the node depends on is known, and no result stands for that. Otherwise it may be up to date after all.
    is_stale: bool = False

    @classmethod
    def of(cls, why: Why, *subjects: str) -> "Cause":
        return cls(why, subjects)

    @property
    def spreads(self) -> bool:
        """A change of file or parameter is the cause all the way down."""
        return self.why in _FROM_OUTSIDE

    def __str__(self) -> str:
        return self.why.value.format(*self.subjects) + (f" (and {self.more} more)" if self.more else "")


def shown_path(path: str) -> str:
    return path.removeprefix(os.path.join(os.getcwd(), ""))
