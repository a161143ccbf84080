from pyplyne.cache.results import Results
from pyplyne.runtime.engine.queries import Rewriter


def rewriters(results: Results) -> list[Rewriter]:
    return []
