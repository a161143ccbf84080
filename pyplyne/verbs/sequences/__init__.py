"""The verbs that work on sequences of Python values. Nothing here loads Polars unless it is given a table."""
