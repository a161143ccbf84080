"""The only place where a program runs."""
