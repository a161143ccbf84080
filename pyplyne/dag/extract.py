"""From a program to its nodes, with every edge that doesn't depend on a path."""

import ast
import sys
from collections import Counter
from collections.abc import Iterator, Mapping

from pyplyne.compiler import facts
from pyplyne.compiler.program import Program, Statement
from pyplyne.dag import safe
from pyplyne.dag import values as kind
from pyplyne.dag.effects import Preceding, Variable
from pyplyne.dag.evaluation import Evaluation, member
from pyplyne.dag.graph import Effect, Graph, Import, Node
from pyplyne.dag.helpers import PythonLoader, local_modules
from pyplyne.dag.link import link
from pyplyne.dag.values import Abstract, Captured, Region, merged, words_in


def graph_of(program: Program, library: object = None, python: PythonLoader | None = None) -> Graph:
    """With the runtime `library`, paths made from given parameters, dates and the environment are known too."""
    return link(program, extract(program, python, getattr(library, "params", {})), library)


def extract(program: Program, python: PythonLoader | None = None, params: Mapping[str, object] = {}) -> list[Node]:
    """Without `python`, no module is known to be local. `params` matter only where their text names a variable."""
    codes = [statement.code for statement in program.statements]
    imports = [found for code in codes for found in _imports(code)]
    bound = Counter([name for name, _, _ in imports] + [t.id for code in codes for t in getattr(code, "targets", ())])
    names, rebound = frozenset(bound), frozenset(name for name, times in bound.items() if times > 1)
    names |= {name.rpartition(".")[2] for name in names}  # as a module's own text has them
    local = local_modules({module.partition(".")[0] for _, module, _ in imports}, python) if python else {}
    words = {name: words_in(value, names) for name, value in params.items() if isinstance(value, str)}
    extractor = _Extractor(Preceding(names, rebound, local, words))
    for statement in program.statements:
        extractor.add(statement)
    extractor.finish()
    _name_uniquely(extractor.nodes)
    return extractor.nodes


def _imports(code: ast.stmt) -> Iterator[tuple[str, str, str]]:
    """Each name that it binds, the module that is imported, and what the name stands for."""
    if isinstance(code, ast.ImportFrom):
        yield from ((each.asname or each.name, code.module or "", f"{code.module}.{each.name}") for each in code.names)
    elif isinstance(code, ast.Import):
        for each in code.names:
            name = each.asname or each.name.partition(".")[0]
            yield name, each.name, each.name if each.asname else name


class _Extractor:
    def __init__(self, scope: Preceding) -> None:
        self.scope = scope
        self.nodes: list[Node] = []
        self.regions: dict[int, Region] = {}  # of each value that can change
        self.packages: dict[str | int, Region] = {}
        self.given_to: dict[int, int] = {}  # for a value, the last statement that named it in a call of opaque code
        # Like `regions`, but of what shares parts by the program's own doing, and not through a module's state.
        self.aliases: dict[int, Region] = {}
        self.changers: list[tuple[int, Region]] = []  # the statements that a target brings in, by either kind of region
        self.last_unknown = self.last_setup = -1
        self.unseen: set[int] = set()  # the latest statements whose work unknown code may see

    def add(self, statement: Statement) -> None:
        code = statement.code
        node = Node(len(self.nodes), "", "value", code, statement.source, statement.span, statement.module)
        self.nodes.append(node)
        if isinstance(code, ast.Assign | ast.Expr):
            node.shape, node.holds_table = statement.binding.shape, statement.binding.holds == "table"
            self._value(node, code)
        else:
            self._import(node, code)

    def _import(self, node: Node, code: ast.stmt) -> None:
        node.kind, node.constant = "import", True
        for name, module, dotted in _imports(code):
            package = module.partition(".")[0]
            local = self.scope.local_modules.get(package, 0)
            rule = safe.LIBRARY.get(dotted)
            known = not local and safe.is_listed(module) and safe.is_listed(dotted)
            # Importing the standard library does nothing either, whatever its functions may do.
            if local & kind.UNKNOWN or not (local or safe.is_listed(module) or package in sys.stdlib_module_names):
                node.effect = node.uncached_effect = Effect.ANYTHING
                node.calls, node.callee = "imports Python code", module
            earlier = self.scope.variables.get(name)
            if earlier and name in earlier.node.imports and earlier.node.imports[name].dotted == dotted:
                node.requires.add(earlier.node.index)  # `import a.b` after `import a.c` needs both
                node.after.add(earlier.node.index)
            node.imports[name] = Import(
                dotted, module, bool(local), known and not (rule and rule.is_data and rule.impurity)
            )
            node.constant &= known and package in safe.QUICK_PACKAGES
            # Local files may import one another, so they share their state.
            region = self.packages.setdefault(
                local & (kind.HELPER | kind.UNKNOWN) or package, Region(not local & kind.HELPER)
            )
            owner = kind.NOTHING if known else Abstract(local or kind.UNKNOWN, regions=frozenset([region]))
            self.scope.variables[name] = Variable(node, member(dotted, owner))
        node.binds = tuple(node.imports)
        # Unknown code may have changed where modules are looked for.
        self._order(node, sees=not all(each.known for each in node.imports.values()))

    def _value(self, node: Node, code: ast.Assign | ast.Expr) -> None:
        core = facts.inside(code.value, "auto")
        node.deferred = isinstance(code.value, facts.Boundary) and code.value.kind == "defer"
        node.kind = (
            "param" if isinstance(core, facts.ParamValue) else "effect" if isinstance(code, ast.Expr) else "value"
        )
        found = Evaluation(node, self.scope)
        value = found.run(code.value)
        origins = [self.nodes[index] for index in node.reads.values()]
        node.reads_environment |= any(origin.reads_environment for origin in origins)
        node.constant = node.kind != "effect" and not (found.slow_steps or value.deep & (kind.FUNCTION | kind.VIEW))
        node.sets_up_library = node.disturbs and self._sets_up_library(node, core)
        node.requires.update(*(origin.checked_by for origin in origins))
        node.requires.update(self.given_to[origin.index] for origin in origins if origin.index in self.given_to)
        sees = bool(node.accesses or node.environment or node.reads_date or found.impurities - {safe.PRINTS})
        sees |= any(origin.deferred for origin in origins)
        read = {region.leader for region in found.read}
        for region in read:
            node.after |= region.changes
            node.requires |= region.sure_changes
            region.readers.append(node.index)
        node.unknown_reads = {name for name in node.reads if self.scope.variables[name].value.deep & kind.UNKNOWN}
        iterates = any(region.leader.escaped for region in found.looped | found.replayed)  # perhaps over a generator
        feeds = self._changes(node, found, origins)
        self._order(
            node,
            sees=sees or any(each.escaped for each in read),
            feeds=feeds,
            looks=iterates or safe.READS_FILES in found.impurities,
        )
        if iterates and not (node.cached or any(access.writes for access in node.accesses)):
            self.last_unknown = node.index
        if isinstance(code, ast.Assign):
            assert isinstance(code.targets[0], ast.Name)
            self._bind(node, code.targets[0].id, value, found.stored)
        elif found.checks and not any(access.writes and access.verb.access for access in node.accesses):
            variables = self.scope.variables
            subjects = (variables[name].node for name in node.reads if variables[name].value.kinds != kind.FUNCTION)
            if subject := next((origin for origin in subjects if not origin.imports), None):
                subject.checked_by = {node.index}

    def _sets_up_library(self, node: Node, core: ast.expr) -> bool:
        """Those in `safe.STATELESS_PACKAGES` act only on files, and on what a worker is given anyway."""
        callee = core.callee if isinstance(core, facts.PythonCall) else facts.receiver_of(core)
        if node.kind != "effect" or not isinstance(callee, facts.VariableRead) or callee.id not in node.reads:
            return False
        imported = self.nodes[node.reads[callee.id]].imports.get(callee.id)
        if imported and imported.dotted == "sys" and all(chain[1:2] == ("path",) for chain in node.members):
            return False
        return bool(
            imported and not imported.local and imported.module.partition(".")[0] not in safe.STATELESS_PACKAGES
        )

    def _changes(self, node: Node, found: Evaluation, origins: list[Node]) -> bool:
        """Whether unknown code could see any of them."""
        for region in {each.leader for each in found.looped}:
            node.after |= region.loops | region.replays
            region.loops, region.replays = {node.index}, set()
        for region in {each.leader for each in found.replayed} - {each.leader for each in found.looped}:
            node.after |= region.loops
            region.replays.add(node.index)
        if not found.changed:
            return False
        if found.stored.kinds:
            region = merged([*found.changed, *found.stored.regions])
            region.stored = region.stored.join(found.stored._replace(regions=frozenset()))
        changed, surely = ({each.leader for each in some} for some in (found.changed, found.surely_changed))
        named = [each for each in origins if each.index in self.regions and self.regions[each.index].leader in changed]
        for origin in named:
            # The runner compares such a table's contents from here on, and so need not make it again each time.
            is_compared = origin.holds_table and self.regions[origin.index].leader not in surely
            (node.may_change if is_compared else node.mutates).add(origin.index)
        self.given_to |= dict.fromkeys(node.mutates, node.index)
        # Unknown code may publish or delete, so a target brings it in only for a call such as `model.fit(X, y)`.
        aliases = [self.aliases[index] for index in node.mutates if node.effect is Effect.ANYTHING]
        harmless = surely if node.effect is Effect.ANYTHING else changed
        self.changers += [(node.index, region) for region in (*harmless, *aliases)]
        if found.stored.kinds and node.effect is not Effect.ANYTHING:
            merged(self.aliases[each.index] for each in origins if each.index in self.aliases)
        if node.kind == "effect" and not node.may_change:  # such as `settings.load()`
            for origin, value in map(self.scope.variables.__getitem__, node.reads):
                if origin.imports and any(region.leader in changed for region in value.regions):
                    self.given_to[origin.index] = node.index
        for region in changed:
            self._mark(region, node.index, node.may_change)
            region.changes = {node.index}
            region.sure_changes = {node.index} if region in surely else region.sure_changes
        if node.effect is Effect.NONE or (node.changes_values and node.uncached_effect is Effect.NONE):
            name = min((name for origin in named for name in origin.binds), default="a value")
            node.calls, node.only_changes = f"changes {name}", node.effect is Effect.NONE
            node.effect = max(node.effect, Effect.VOLATILE)
            node.uncached_effect = Effect.VOLATILE if node.changes_values else Effect.NONE
        return any(region.escaped for region in changed)

    def _mark(self, region: Region, changer: int, compared: set[int]) -> None:
        for index in (*region.makers, *region.readers):
            self.nodes[index].precedes_change |= index <= changer
        for index in region.makers:
            self.nodes[index].changed_in_place |= index < changer and index not in compared
        region.makers, region.readers = [], []

    def _order(self, node: Node, *, sees: bool, feeds: bool = False, looks: bool = False) -> None:
        """Statements that run unknown code form a chain, so that one edge stands for all that came before."""
        is_unknown = node.uncached_effect is Effect.ANYTHING
        if is_unknown or looks:
            node.follows, self.unseen = self.unseen, {node.index}
        elif sees and self.last_unknown >= 0:
            node.follows.add(self.last_unknown)
        if self.last_setup >= 0 and (node.sets_up_library or (node.cached_calls and node.effect is Effect.ANYTHING)):
            node.follows.add(self.last_setup)
        if node.sets_up_library:
            self.last_setup = node.index
        if is_unknown:
            self.last_unknown, self.scope.ran_unknown = node.index, True
        if feeds or any(access.writes for access in node.accesses):
            self.unseen.add(node.index)

    def _bind(self, node: Node, name: str, value: Abstract, stored: Abstract) -> None:
        node.binds = (name,)
        if any(isinstance(each, Captured) and each.outer.statement == node.index for each in value.code):
            parts = ast.walk(node.code)  # a lambda is shown as what it is made from
            read = {part.id for part in parts if isinstance(part, facts.VariableRead)} & self.scope.variables.keys()
            node.mentions = {self.scope.variables[each].node.index for each in read}
        if stored.kinds and value.deep & kind.HOLDERS:
            value = value.join(stored.inside(0))
        if value.regions or value.deep & kind.MUTABLE:
            region = self.regions[node.index] = merged(value.regions)
            region.makers.append(node.index)
            shared = (i for i in node.reads.values() if i in self.regions and self.regions[i].leader is region)
            self.aliases[node.index] = merged(self.aliases[i] for i in shared if not self.nodes[i].holds_table)
            value = value._replace(regions=frozenset([region]))
        self.scope.variables[name] = Variable(node, value)

    def finish(self) -> None:
        for region in {each.leader for each in (*self.regions.values(), *self.packages.values())}:
            if region.escaped:
                self._mark(region, self.last_unknown, set())
        compared = {index for node in self.nodes for index in node.may_change}
        last_change = {region.leader: index for index, region in self.changers}
        for node in self.nodes:
            origins = {name: self.nodes[index] for name, index in node.reads.items()}
            node.constant &= not node.precedes_change and all(origin.constant for origin in origins.values())
            if node.index in self.regions:
                region = self.regions[node.index].leader
                # Code that was given it may have kept it.
                last = (
                    region.changes if self.aliases[node.index].leader in last_change else [last_change.get(region, -1)]
                )
                node.finished_by = {index for index in last if index > node.index}
                if node.changed_in_place or node.index in compared:  # `b = a` must give the very same DataFrame
                    shared = (name for name, origin in origins.items() if origin.index in self.regions)
                    aliased = {name for name in shared if self.regions[node.reads[name]].leader is region}
                    node.needs_value |= aliased
                    node.changed_in_place |= bool(aliased)  # which a stored copy is not


def _name_uniquely(nodes: list[Node]) -> None:
    taken: set[str] = set()
    for node in reversed(nodes):
        prefix = f"{node.module}." if node.module else ""
        name = node.binds[0] if node.binds else f"{prefix}line {node.line}"
        node.name = name if name not in taken else f"{name}@{node.line}"
        taken.update([node.name, *node.binds])
