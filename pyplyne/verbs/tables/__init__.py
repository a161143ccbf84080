"""The table verbs. Each builds a plan for the engine, and runs nothing itself."""
