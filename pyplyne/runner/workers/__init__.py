"""Cached calls in other processes, on this machine or a cluster's."""
