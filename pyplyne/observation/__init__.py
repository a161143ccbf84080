"""Which files a call uses: as Linux reports them to a supervising process, or else as Python's audit hook does."""

from pyplyne.observation.calls import (
    Observation,
    allow_kernel,
    is_observing,
    may_use_kernel,
    mention,
    note,
    observe,
    unobserved,
)

__all__ = ["Observation", "allow_kernel", "is_observing", "may_use_kernel", "mention", "note", "observe", "unobserved"]
