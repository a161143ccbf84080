"""Rewrites plans into cheaper ones that give the same rows."""
