"""Unit tests of pipelines, and diffs between two versions of one. Both run it without writing."""
