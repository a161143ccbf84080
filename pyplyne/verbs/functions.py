from pyplyne.verbs.entry import Function

FUNCTIONS: list[Function] = []
