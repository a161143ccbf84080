"""From a program to its nodes, with the edges that names and mutation make."""

import ast
from collections.abc import Collection
from dataclasses import replace

from pyplyne.compiler.program import Program, Statement
from pyplyne.dag import effects
from pyplyne.dag.constants import is_constant, is_container
from pyplyne.dag.graph import Effect, Import, Node
from pyplyne.dag.lowered import helper_name, plain, unwrapped, verb_of
from pyplyne.dag.uses import Uses, Variable, find_uses

_KNOWN_PACKAGES = ("builtins", "os", "sys", "time", "random", "pathlib")  # beside those that are wholly harmless


def extract(program: Program, local_modules: Collection[str] = ()) -> list[Node]:
    """`local_modules` are the Python modules beside the pipeline, which may share a name with one that we know."""
    extractor = _Extractor(local_modules)
    nodes = [extractor.add(statement) for statement in program.statements]
    extractor.mark_changing(nodes)
    _name_uniquely(nodes)
    return nodes


class _Extractor:
    def __init__(self, local_modules: Collection[str]) -> None:
        self.local_modules = local_modules
        self.nodes: list[Node] = []
        self.variables: dict[str, Variable] = {}
        # Values that may share parts are in one group, and a change to one is a change to all.
        self.merged: dict[int | str, int | str] = {}
        self.changers: dict[int | str, set[int]] = {}
        self.callbacks: dict[int | str, Uses] = {}  # lambdas that were put into a group's values
        self.groups_read: list[set[int | str]] = []

    def add(self, statement: Statement) -> Node:
        code = statement.code
        node = Node(len(self.nodes), "", "value", code, statement.source, statement.span, statement.module)
        self.nodes.append(node)
        self.groups_read.append(set())
        if isinstance(code, ast.Import | ast.ImportFrom):
            self._import(node, code)
        else:
            assert isinstance(code, ast.Assign | ast.Expr)
            node.shape = statement.binding.shape
            node.holds_table = statement.binding.holds == "table"
            self._value(node, code)
        return node

    def _import(self, node: Node, code: ast.Import | ast.ImportFrom) -> None:
        node.kind = "import"
        for alias in code.names:
            if isinstance(code, ast.ImportFrom):
                name, module, dotted = alias.asname or alias.name, code.module or "", f"{code.module}.{alias.name}"
            else:
                name = alias.asname or alias.name.partition(".")[0]
                module, dotted = alias.name, alias.name if alias.asname else name
            package = module.partition(".")[0]
            local = package in self.local_modules
            earlier = self.variables.get(name)
            if earlier and earlier.imported == dotted:  # `import a.b` after `import a.c` needs both
                node.after.add(earlier.index)
            known = not local and (package in _KNOWN_PACKAGES or effects.is_harmless(dotted))
            node.imports[name] = Import(dotted, module, local, known)
            self.variables[name] = Variable(node.index, dotted, local, foreign=not known, is_path=package == "pathlib")
        node.binds = tuple(node.imports)
        node.constant = all(
            i.known and i.module.partition(".")[0] in ("datetime", "os", "pathlib") for i in node.imports.values()
        )
        node.after |= self.changers.get("sys", set()) | self.changers.get("os", set())

    def _value(self, node: Node, code: ast.Assign | ast.Expr) -> None:
        value = unwrapped(code.value, "step")
        uses, later = find_uses(value, node.source, self.variables)
        inherited = self._follow_lambdas(uses)
        names = self.variables if uses.reads_everything else uses.names
        read = {name: self.variables[name] for name in names if name in self.variables}
        node.reads = {name: variable.index for name, variable in read.items()}
        node.needs_value = {name for name in read if uses.names.get(name, True)}
        _suspect_blind_calls(uses, read.values())
        node.effect, node.calls, node.ambient, node.members = uses.effect, uses.calls, uses.ambient, uses.members
        node.accesses, node.given_paths = uses.accesses, uses.given_paths
        core = unwrapped(value, "auto")
        node.deferred, node.cached = helper_name(value) == "defer", helper_name(core) == "cache"
        node.kind = "param" if helper_name(core) == "param" else "effect" if isinstance(code, ast.Expr) else "value"
        node.constant = node.kind != "effect" and not node.cached and is_constant(core, self.nodes, node.reads)
        if isinstance(core, ast.Lambda) and later:  # shown as what it is made from
            node.mentions = {self.variables[name].index for name in later.names if name in self.variables}
        self._order_after_changes(node, uses, read, later)
        if isinstance(code, ast.Assign):
            assert isinstance(code.targets[0], ast.Name)
            node.binds = (code.targets[0].id,)
            self._bind(node, unwrapped(core, "cache"), read, later, inherited, uses)

    def _follow_lambdas(self, uses: Uses) -> Uses | None:
        """Adds what the lambdas that it reaches would do. They read variables as those are now."""
        inherited: Uses | None = None
        seen: set[str] = set()
        while unseen := [name for name in uses.names if name not in seen and name in self.variables]:
            seen.update(unseen)
            for name in unseen:
                variable = self.variables[name]
                for later in filter(None, (variable.later, self.callbacks.get(self._group(variable)))):
                    inherited = inherited or Uses()
                    inherited.include(later)
                    uses.include(later)
        if inherited:  # a function handed to a lambda is called by it, for all we know
            for name in seen:
                variable = self.variables[name]
                if variable.foreign:
                    uses.raise_to(Effect.ANYTHING, variable.imported or name)
                elif variable.imported and variable.imported.count(".") and not effects.is_harmless(variable.imported):
                    uses.raise_to(effects.of_library(variable.imported), variable.imported)
        return inherited

    def _order_after_changes(self, node: Node, uses: Uses, read: dict[str, Variable], later: Uses | None) -> None:
        groups = {name: self._group(variable) for name, variable in read.items() if not variable.immutable}
        self.groups_read[node.index] = set(groups.values())
        for group in groups.values():
            node.after |= self.changers.get(group, set())
        if "env" in uses.calls or any(name.startswith("$") for name in uses.ambient):
            node.after |= self.changers.get("os", set())
        changed = {name for name in groups if name in uses.changes}
        if "*" in uses.changes:
            changed |= {name for name in groups if not (read[name].table or read[name].imported)}
        takes_table = any(variable.table for variable in read.values()) or any(map(verb_of, ast.walk(node.code)))
        if node.kind == "effect" and node.effect is Effect.ANYTHING and not takes_table:
            changed |= {name for name, variable in read.items() if variable.imported}
        if node.kind == "effect" and node.calls.startswith("os.environ"):
            changed |= {name for name, variable in read.items() if variable.imported}
        if node.kind == "effect" and node.effect is Effect.ANYTHING and "env" in node.calls:  # such as load_dotenv()
            self.changers.setdefault("os", set()).add(node.index)
        if node.cached or not changed:
            return
        uses.raise_to(Effect.VOLATILE, f"changes {min(changed)}")
        node.effect, node.calls = uses.effect, uses.calls
        for name in changed:
            if not read[name].imported and node.effect is not Effect.ANYTHING:  # `a.append(b)` puts b into a
                self._share([read[name], *read.values()])
            group = self._group(read[name])
            self.changers[group] = {node.index}  # this one comes after the others already
            node.mutates.add(read[name].index)
            if later:
                self.callbacks.setdefault(group, Uses()).include(later)

    def _bind(
        self,
        node: Node,
        core: ast.expr,
        read: dict[str, Variable],
        later: Uses | None,
        inherited: Uses | None,
        uses: Uses,
    ) -> None:
        called = plain(core.func) if isinstance(core, ast.Call) else None
        builtin = called.id if isinstance(called, ast.Name) and called.id not in read else ""
        uses_path = any(variable.is_path for variable in read.values())
        scalar = builtin in effects.SCALAR_BUILTINS or isinstance(core, ast.JoinedStr | ast.Compare | ast.Constant)
        keeps_nothing = scalar or node.holds_table
        functions = [name for name, variable in read.items() if variable.later]
        only_calls = isinstance(called, ast.Name) and functions == [called.id]
        if inherited and not (keeps_nothing or verb_of(core) or (only_calls and not inherited.makes_functions)):
            later = later or Uses()
            later.include(inherited)
        # A function or object of Python's that is only passed along is still Python's.
        passes_import = not isinstance(core, ast.Call) and any(
            variable.imported and not effects.is_harmless(variable.imported) for variable in read.values()
        )
        fixed = node.constant and all(v.immutable or v.imported for v in read.values()) and not is_container(core)
        variable = Variable(
            node.index,
            foreign=not keeps_nothing
            and not isinstance(core, ast.Lambda)
            and (
                node.effect is Effect.ANYTHING
                or node.calls in ("random.Random", "random.SystemRandom")
                or uses_path
                or ((passes_import or uses.passes_function) and not node.constant)
                or any(variable.foreign for variable in read.values())
            ),
            is_path=uses_path and not keeps_nothing,
            table=node.holds_table,
            immutable=scalar or fixed or isinstance(core, ast.Lambda),
            one_shot=isinstance(core, ast.GeneratorExp)
            or builtin in effects.ONE_SHOT_BUILTINS
            or (called is not None and effects.changes_when_read(getattr(called, "attr", getattr(called, "id", ""))))
            or (
                not verb_of(core)
                and any((v.imported or "").startswith("itertools") for v in read.values())
                and not builtin
            )
            or (isinstance(core, ast.Name) and any(v.one_shot for v in read.values())),
            later=None if keeps_nothing else later,
        )
        if isinstance(core, ast.Name) and core.id in read:
            variable = replace(read[core.id], index=node.index)
            self.merged[node.index] = self._group(read[core.id])
        elif not (variable.immutable or variable.table or node.effect is Effect.ANYTHING):
            self._share([variable, *read.values()])
        self.groups_read[node.index].add(node.index)
        self.variables[node.binds[0]] = variable

    def _group(self, variable: Variable) -> int | str:
        return self._leader(variable.imported.partition(".")[0] if variable.imported else variable.index)

    def _leader(self, group: int | str) -> int | str:
        start = group
        while group in self.merged:
            group = self.merged[group]
        if group != start:
            self.merged[start] = group
        return group

    def _share(self, variables: list[Variable]) -> None:
        groups = list(dict.fromkeys(self._group(v) for v in variables if not (v.immutable or v.table or v.imported)))
        for group in groups[:-1]:
            self.merged[group] = leader = groups[-1]
            if group in self.changers:
                self.changers[leader] = self.changers.get(leader, set()) | self.changers.pop(group)
            if group in self.callbacks:
                self.callbacks.setdefault(leader, Uses()).include(self.callbacks.pop(group))

    def mark_changing(self, nodes: list[Node]) -> None:
        for node, groups in zip(nodes, self.groups_read, strict=True):
            node.touches_changing = any(self._leader(group) in self.changers for group in groups)
            node.changed_in_place = self._leader(node.index) in self.changers
            if node.changed_in_place and node.holds_table:  # `b = a` must give the very same DataFrame
                node.needs_value |= {
                    name for name, index in node.reads.items() if self._leader(index) == self._leader(node.index)
                }
            # A setting such as `decimal.setcontext(...)` changes what harmless functions give.
            libraries = (i.module for index in node.reads.values() for i in nodes[index].imports.values() if i.known)
            if node.kind == "value" and not node.holds_table and any(name in self.changers for name in libraries):
                node.changed_in_place = True
            unsteady = node.touches_changing or not all(nodes[index].constant for index in node.reads.values())
            node.constant &= not unsteady


def _suspect_blind_calls(uses: Uses, read: Collection[Variable]) -> None:
    """In `[p.read_text() for p in paths]`, p is whatever the statement's variables hold."""
    methods = uses.blind_methods if any(v.is_path for v in read) else uses.blind_methods - effects.PLAIN_METHODS
    if methods and any(variable.foreign or variable.is_path for variable in read):
        uses.raise_to(Effect.ANYTHING, min(methods))


def _name_uniquely(nodes: list[Node]) -> None:
    taken: set[str] = set()
    for node in reversed(nodes):
        prefix = f"{node.module}." if node.module else ""
        name = node.binds[0] if node.binds else f"{prefix}line {node.line}"
        node.name = name if name not in taken else f"{name}@{node.line}"
        taken.update([node.name, *node.binds])
