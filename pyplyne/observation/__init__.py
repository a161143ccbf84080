"""Which files a call uses: as Linux reports them to a supervising process, or else as Python's audit hook does."""

from pyplyne.observation.calls import (
    Observation,
    allow_kernel,
    is_better_in_worker,
    is_observing,
    is_paused,
    mention,
    note,
    observe,
    unobserved,
)

__all__ = [
    "Observation",
    "allow_kernel",
    "is_better_in_worker",
    "is_observing",
    "is_paused",
    "mention",
    "note",
    "observe",
    "unobserved",
]
