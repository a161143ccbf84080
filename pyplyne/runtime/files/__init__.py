"""Reading and writing tables.

`readers` and `writers` are the verbs. Each makes a source or a sink (`protocols`), which the engine runs.
The formats are in `delimited`, `excel`, `records`, `columnar`, `delta` and `databases`.
Those made of text share `cells`.
"""
