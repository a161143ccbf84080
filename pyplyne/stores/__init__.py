"""Where data is kept: paths, buckets, and staging for atomic writes."""
