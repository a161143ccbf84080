"""Turns the plans that verbs build into passes of Polars queries."""
