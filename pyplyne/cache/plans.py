"""The cache's part in a pass."""

from pyplyne.cache.parts import StoredParts
from pyplyne.cache.results import Results
from pyplyne.cache.tables import KeptTables
from pyplyne.executor.queries import Rewriter
from pyplyne.optimizer.by_file import ByFile
from pyplyne.optimizer.top_rows import find_top_rows_unordered


def rewriters(results: Results) -> list[Rewriter]:
    """Partial results that are there already save the most. Failing those, the same files again mean edited code."""
    parts = StoredParts(results)
    # Top rows come first, as they spare the partial results their order.
    return [find_top_rows_unordered, ByFile(parts, only_if_kept=True), KeptTables(results), ByFile(parts)]
