"""Unattended runs: their locks and history, reports, backfills and schedules."""
