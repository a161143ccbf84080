"""Spreads a pass over a Dask cluster: tables are split into partitions, which pass through a shared folder."""
