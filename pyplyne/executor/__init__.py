"""Queues the work that plans call for, and gets it done in passes of Polars queries."""
