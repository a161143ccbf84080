"""Child processes and signals. Nothing else in the package starts the one or handles the other."""
