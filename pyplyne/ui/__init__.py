"""Pages about jobs, runs and outputs, made from what was recorded. No program runs, and no file changes."""
