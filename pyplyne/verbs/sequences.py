from pyplyne.verbs.entry import Verb

VERBS: list[Verb] = []
