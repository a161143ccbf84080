"""The language server. Every answer is a view of one `analyze` result."""
