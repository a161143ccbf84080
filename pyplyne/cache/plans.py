"""The cache's part in a pass."""

from pyplyne.cache.parts import StoredParts
from pyplyne.cache.results import Results
from pyplyne.cache.tables import KeptTables
from pyplyne.runtime.engine.by_file import ByFile
from pyplyne.runtime.engine.queries import Rewriter


def rewriters(results: Results) -> list[Rewriter]:
    """Partial results that are there already save the most. Failing those, the same files again mean edited code."""
    parts = StoredParts(results)
    return [ByFile(parts, only_if_kept=True), KeptTables(results), ByFile(parts)]
