"""The implementations of the verbs in the catalogue."""
