"""SQLite, where each value has a type of its own."""
