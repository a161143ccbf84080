"""What one statement may read, change and call, and what each call of Python adds to that."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pyplyne.dag import safe
from pyplyne.dag.graph import Effect, Node
from pyplyne.dag.safe import Behaviour, Impurity
from pyplyne.dag.values import (
    CHANGER,
    CONTAINER,
    DATA,
    ENVIRONMENT,
    EXPRESSION,
    FRAME,
    FUNCTION,
    HELPER,
    HOLDERS,
    ITERATOR,
    LITERAL,
    NOTHING,
    OPAQUE,
    PATH,
    SCALAR,
    SET,
    TABLE,
    TUPLE,
    UNKNOWN,
    VIEW,
    Abstract,
    Captured,
    Pending,
    Region,
    joined,
    merged,
)


class Variable(NamedTuple):
    node: Node
    value: Abstract


@dataclass
class Preceding:
    """What the statements so far have left behind."""

    names: frozenset[str]  # all that the program binds anywhere
    rebound: frozenset[str]  # those that it binds more than once
    local_modules: Mapping[str, int]
    parameter_words: Mapping[str, frozenset[str]]  # the names in the text that each parameter was given
    variables: dict[str, Variable] = field(default_factory=dict)
    random: Region = field(default_factory=lambda: Region(escaped=True))  # the state of `random`
    ran_unknown: bool = False


class Effects:
    """Collects them in `node`, apart from those on regions, which `extract` turns into edges."""

    def __init__(self, node: Node, scope: Preceding) -> None:
        self.node, self.scope = node, scope
        self.read: set[Region] = set()
        self.changed: set[Region] = set()
        self.surely_changed: set[Region] = set()
        self.looped: set[Region] = set()
        self.replayed: set[Region] = set()
        self.made = Region()  # by opaque code that was given nothing
        self.stored = NOTHING  # what it puts into objects, which may be any that it changes or makes
        self.impurities: set[Impurity] = set()
        self.caching = False  # the code in hand is part of a cached call
        self.spared: set[Region] = set()  # what the cached call in hand could change, were that allowed
        self.slow_steps = 0  # counts whatever a constant may not do
        self.settled = True  # false while what it has learnt could alter what it has already looked at

    def note(self, impurity: Impurity | None, callee: str = "") -> None:
        if impurity:
            self.impurities.add(impurity)
            self.node.reads_environment |= impurity is safe.READS_ENVIRONMENT
            node = self.node
            node.may_write_anywhere |= impurity.effect is Effect.ANYTHING and not impurity.is_confined
            node.looks_at_files |= impurity is safe.READS_FILES and not self.caching
            if self.caching:
                explains = impurity.effect > node.effect and not node.uncached_effect
            elif explains := impurity.effect > node.uncached_effect:
                node.uncached_effect = impurity.effect
            node.effect = max(node.effect, impurity.effect)
            if explains:
                node.calls, node.callee = impurity.reason, callee

    def see(self, value: Abstract) -> Abstract:
        """As it is now, with whatever has been put into it."""
        for region in value.regions:
            self.read.add(region)
            if (stored := region.leader.stored).kinds and value.kinds & ~FRAME:
                value = value.join(stored.inside(0))
        return value

    def items(self, value: Abstract) -> Abstract:
        return (
            value.join(self.stored.inside(0)).items() if self.stored.kinds and value.kinds & HOLDERS else value.items()
        )

    def loop(self, value: Abstract, *, ordered: bool = True) -> Abstract:
        if ordered and value.kinds & SET:
            self.hash_order()
        if value.kinds & OPAQUE:
            self.looped |= value.regions
        return self.items(value)

    def replay(self, value: Abstract) -> None:
        """As a pipeline's subject, an iterator gives every pipeline the same items."""
        if value.kinds & SET:
            self.hash_order()
        if value.kinds & OPAQUE:
            self.replayed |= value.regions

    def as_text(self, value: Abstract) -> None:
        if value.deep & FRAME and self.scope.ran_unknown:  # which may have changed how Polars shows tables
            self.note(safe.SETTINGS)

    def hash_order(self) -> None:
        self.note(safe.HASH_ORDER)
        self.slow_steps += 1

    def change(self, regions: Iterable[Region], *, surely: bool) -> None:
        self.slow_steps += 1
        if self.caching:
            self.spared.update(regions)
        else:
            self.node.changes_values |= bool(regions := list(regions))
            self.changed.update(regions)
            self.surely_changed.update(regions if surely else ())

    def store(self, value: Abstract) -> None:
        before, self.stored = self.stored, self.stored.join(value)
        self.settled &= self.stored == before

    def combine(self, operands: Abstract) -> Abstract:
        """What an operator gives: a new object like its operands."""
        items = self.items(operands)
        kinds = operands.kinds & ~(LITERAL | VIEW | FUNCTION) | (SET if operands.kinds & VIEW else 0)
        kinds |= SCALAR if operands.kinds & LITERAL else 0
        if not kinds & (HOLDERS | OPAQUE):
            return Abstract(kinds, 0, pending_in(operands), words=operands.words)
        return Abstract(kinds, items.deep, operands.code, items.regions, operands.words)

    def known_call(
        self, name: str, rule: Behaviour, receiver: Abstract, given: list[Abstract], results: Abstract
    ) -> Abstract:
        """`results` is what its callbacks give."""
        self.note(rule.impurity, name)
        self.slow_steps += not rule.quick
        arguments = joined(given)
        if rule.ordered and arguments.deep & SET:
            self.hash_order()
        if rule.ordered and rule.keeps == "nothing" and rule.gives == SCALAR:
            self.as_text(arguments)
        if rule.loops:
            self.loop(arguments, ordered=False)
            if arguments.kinds & (ITERATOR | VIEW) and not rule.gives & ITERATOR:
                used_up = self.items(arguments).inside(arguments.kinds & ~(ITERATOR | VIEW) | TUPLE)
                arguments = used_up._replace(regions=arguments.regions)
        everything = arguments.join(receiver)
        if rule.changes:
            self.change((receiver if receiver.kinds else arguments).regions, surely=True)
            if rule.keeps != "nothing":
                self.store(self.items(arguments) if rule.keeps == "items" else arguments)
        kinds = rule.gives | everything.kinds & EXPRESSION
        if rule.keeps == "nothing" or (rule.changes and rule.keeps != "one"):
            inner = (DATA | kinds & FRAME) if kinds & HOLDERS else 0
            result = Abstract(kinds, inner, pending_in(everything) if kinds & (EXPRESSION | TABLE) else frozenset())
            result = result.join(receiver) if rule.changes and kinds & FRAME else result
            return result._replace(words=everything.words if kinds & DATA else frozenset()).join(results)
        if rule.keeps == "like":
            return self.combine(everything).join(Abstract(kinds))
        items = self.items(everything).join(results)
        if rule.keeps == "one":  # of a single argument, only an item
            return items.join(Abstract(kinds)).join(arguments if receiver.kinds or len(given) > 1 else NOTHING)
        if rule.keeps == "arguments":
            kept = everything.kinds & ~(ITERATOR | VIEW) if rule.loops else everything.kinds
            items = items.join(everything._replace(kinds=kept | SCALAR | TUPLE | CONTAINER))
        if kinds & ITERATOR:  # it goes on reading them
            items = items.join(Abstract(code=pending_in(everything), regions=everything.regions))
        return items.inside(kinds)

    def opaque_call(self, name: str, reached: Abstract, *, is_confined: bool) -> Abstract:
        """Of code that may change, keep and give back anything that it reaches."""
        self.slow_steps += 1
        if is_unknown(reached):
            effect, kinds = Effect.ANYTHING, UNKNOWN | reached.kinds & OPAQUE
        else:
            effect, kinds = Effect.PRINTS, reached.deep & OPAQUE
        self.note(Impurity(effect, f"calls Python ({name})", is_confined), name)
        if self.caching:
            self.spared.update(reached.regions if kinds & (UNKNOWN | CHANGER) else ())
            return Abstract(kinds)
        if not kinds & (UNKNOWN | CHANGER):
            return Abstract(kinds, 0, frozenset(c for c in reached.code if isinstance(c, Captured)), reached.regions)
        region = merged(reached.regions or [self.made])
        region.escaped |= effect is Effect.ANYTHING
        self.read.add(region)
        self.change([region], surely=False)
        if reached.deep & HOLDERS:
            self.store(Abstract(kinds, regions=frozenset([region])))
        return Abstract(kinds, regions=frozenset([region]))

    def may_see_variables(self, dotted: str) -> bool:
        package = dotted.partition(".")[0]
        return package not in sys.stdlib_module_names or package in self.scope.local_modules


def is_unknown(reached: Abstract) -> bool:
    """Whether a call that reaches this could go beyond it, which a self-contained helper alone can't."""
    return bool(reached.deep & (UNKNOWN | PATH | ENVIRONMENT) or not reached.deep & HELPER)


def pending_in(value: Abstract) -> frozenset[Pending]:
    return frozenset(each for each in value.code if isinstance(each, Pending))
