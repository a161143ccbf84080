"""A verb's arguments, turned into Polars expressions that follow the language's rules."""
