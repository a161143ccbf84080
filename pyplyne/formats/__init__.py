"""File formats and databases. Each gives a source or a sink (`plan.protocols`), which the executor runs.

Those made of text share `cells`.
"""
