"""All that can be known of a program without running it. Nothing here touches a file, a clock or Polars."""

from pyplyne.analysis.result import Analysis, analyze

__all__ = ["Analysis", "analyze"]
