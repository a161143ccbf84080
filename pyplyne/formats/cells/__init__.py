"""From cells of text to a typed table: the header row, and each column's type."""
