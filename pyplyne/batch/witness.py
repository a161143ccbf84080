"""Who is told about an unattended run."""

from collections.abc import Mapping, Sequence
from typing import Any

from pyplyne.runner.options import Listener


class Witness(Listener):
    """Also hears of what happens around a run."""

    current: Sequence[str] = ()

    def working_on(self, names: Sequence[str], *, python: bool = False) -> None:
        self.current = names

    def waiting(self, holder: str) -> None:
        pass

    def started(self, params: Mapping[str, Any]) -> None:
        pass
