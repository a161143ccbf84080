"""Table plans: their operations and types, what is asked of each, and their Polars queries."""
