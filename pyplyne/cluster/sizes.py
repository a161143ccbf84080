"""No result depends on these, so tests lower them. Read them as `sizes.NAME`, which sees such a change."""

PARTITION_BYTES = 64 << 20  # of rows in memory; a task needs several times that
MOST_PARTITIONS = 1000  # that a table is split into by key: each task writes a file for every one
