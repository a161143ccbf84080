"""The results of cached calls: their keys, what they were seen to use, and the one test of whether they still stand.

Nothing here depends on PyPlyne's own version, so a costly result outlasts an upgrade.
"""

import os
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from datetime import date
from pathlib import PurePath
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from pyplyne import context, observation
from pyplyne.cache import changes, values
from pyplyne.cache.causes import Cause, Why
from pyplyne.cache.digests import digest, digest_bytes
from pyplyne.cache.environment import VariableUses, environment_digest, read_on_import, watching_environment
from pyplyne.cache.fingerprints import Fingerprints
from pyplyne.cache.observed import FileChecker, FileRecord, TimedUses, record_of, timed_uses_of
from pyplyne.cache.values import LARGEST_VALUE_BYTES
from pyplyne.cache.variables import globals_of, locals_of, member_of, reads_of
from pyplyne.context import CachedCall
from pyplyne.diagnostics import with_hint
from pyplyne.observation import accesses
from pyplyne.secrets import holds_secret, redact_data, remember_variable
from pyplyne.secrets.urls import is_url_with_query
from pyplyne.stores import findings

if TYPE_CHECKING:  # a run that is up to date reads no code
    from pyplyne.cache.code import Code, CodeDigests, DescribedVariable
    from pyplyne.cache.generators import GeneratorUses

FORMAT = 3  # of keys and results
_THE_DATE = ""  # among the names of the environment's variables
_THE_ENVIRONMENT = "="  # all of them, as no name has this sign
_THE_SETUP = "=setup"
_THE_SEED = "=seed of "  # before the module of a shared generator
_OF_A_MODULE = "=variable "  # before the dotted name of a variable that an argument's text names
_SETTING_WORDS = {
    _THE_DATE: "the date",
    _THE_ENVIRONMENT: "the environment",
    _THE_SETUP: "the setup of libraries",
}
_LONGEST_QUERY = 100_000  # a longer text is data
_UNCHANGING = (type(None), int, float, str, bytes, os.PathLike, date, ModuleType, type)


class ArgumentChanged(RuntimeError):
    """Other statements take it that a cached call changes nothing but its receiver."""


class Setup(NamedTuple):
    """What the statements so far have done to libraries."""

    digest: str | None = None  # None where that isn't followed, as in a session
    seeded: frozenset[str] = frozenset()  # the modules of the shared random generators that they have set
    modules: tuple[str, ...] = ()  # the local ones that did something on import


class KeyedCall(NamedTuple):
    call: CachedCall
    reads: Mapping[str, object]
    digests: Mapping[str, str | None]
    key: str | None  # None if something that it reads can't be compared with an earlier run's
    receiver: object  # None unless it could change

    @property
    def doubt(self) -> Cause:
        return Cause.of(Why.MAY_HAVE_CHANGED, next(name for name, found in self.digests.items() if not found))


class CallResult(NamedTuple):
    """That a call succeeded, and what it used and left behind."""

    files: FileRecord
    version: str | None = None  # the digest of its stored value, if it has one
    settings: Mapping[str, str] = {}
    warnings: Sequence[str] = ()
    checks: Sequence[Sequence[Any]] = ()  # the fields of each CheckOutcome
    parts: int = 0  # of its receiver, if the value refers to them
    claims: Sequence[str] = ()  # the real path of each `output(...)`
    generators: Mapping[str, str] = {}  # the state of each shared one that it left seeded


class Attempt(NamedTuple):
    """One making of a call. It can be sent to another process once `value` and `error` are dropped."""

    result: CallResult
    data: bytes | None = None  # None if it failed, or its value can't be pickled
    value: object = None
    error: Exception | None = None
    seconds: float = 0.0
    limitation: str | None = None  # why its files are known only in part
    changed_state: str | None = None  # what it changed that later calls can see, and a stored result wouldn't
    timed_uses: TimedUses = TimedUses()


class CallCache:
    def __init__(self, fingerprints: Fingerprints, sources: Mapping[str, str], *, force: bool = False) -> None:
        """`sources` has the digest of each Python file that we have imported."""
        self.store, self.files = fingerprints.store, FileChecker(fingerprints)
        self.by_text: Collection[str] = ()  # the variables that the statement in hand may look up by name
        self.later_outputs: Callable[[], object] = lambda: None  # for its globs
        self.setup = Setup()
        self._seeded: set[str] = set()  # the shared generators that cached calls have set
        self._fingerprints, self.force = fingerprints, force
        # What calls leave in their modules, such as a memo, is no part of the next one's key.
        self._code_digests: dict[str, CodeDigests] = {}
        self._sources = sources
        self._codes: dict[int, tuple[object, Code]] = {}  # by id, which holding the value keeps unique
        self._makers: dict[int, tuple[object, str]] = {}  # for the values that only their calls' keys tell apart
        self._watched: dict[CachedCall, list[object]] = {}  # the parts that each receiver had before its call
        self._fresh: set[str] = set()  # made since `force` was asked for

    @property
    def _imported(self) -> "CodeDigests":
        return self._code_digests_of("imported")

    @property
    def _others(self) -> "CodeDigests":
        return self._code_digests_of("others")

    def _code_digests_of(self, kind: str) -> "CodeDigests":
        if kind not in self._code_digests:
            from pyplyne.cache.code import CodeDigests

            self._code_digests[kind] = CodeDigests(self.store.pipeline_folder, self._sources)
        return self._code_digests[kind]

    def forget_values(self) -> None:
        """Between statements."""
        self._codes.clear()
        if "others" in self._code_digests:
            self._others.forget()

    def forget_modules(self) -> None:
        """After code that may have changed their variables."""
        self.forget_values()
        if "imported" in self._code_digests:
            self._imported.forget()

    def forget(self) -> None:
        """After code that may have changed anything."""
        self.forget_modules()
        self._makers.clear()
        self.files.forget()

    def evaluate(self, call: CachedCall, observer: context.Observer) -> object:
        """Its value, stored or new. `observer` hears its warnings and checks."""
        keyed = self.keyed(call)
        result = self.look_up(keyed.key) if keyed.key else keyed.doubt
        if isinstance(result, Cause) or not (found := self.load(keyed, result)):
            attempt = self.attempt(keyed)
            if attempt.error:
                raise attempt.error
            result = self.keep(keyed.key, attempt)
            found = self.adopt(keyed, attempt) or [attempt.value]
        self.restore_generators(result)
        for path in result.claims:
            observer.claim_output(path)
        for name in result.settings:
            observer.read_setting(name or None)
        for message in result.warnings:
            observer.warn(message, None)
        for fields in result.checks:
            observer.checked(context.CheckOutcome(*fields))
        return found[0]

    # Keys

    def keyed(self, call: CachedCall) -> KeyedCall:
        with observation.unobserved():
            reads = reads_of(call.expression, self.by_text)
            digests = {name: self._digest(name, value) for name, value in reads.items()}
        key = None
        if all(digests.values()):
            key = digest(FORMAT, sys.version_info[:2], call.form, sorted(digests.items()), os.getcwd())
        receiver = None
        if call.receiver:
            receiver = (globals_of(call.expression) | locals_of(call.expression)).get(call.receiver)
        return KeyedCall(call, reads, digests, key, None if isinstance(receiver, _UNCHANGING) else receiver)

    def code_of_member(self, member: object) -> "Code":
        """Of something that was imported, and all that it can reach."""
        return self._imported.of([member])

    def setup_of(self, module: ModuleType) -> "dict[str, Code]":
        return self._imported.of_setup(module)

    def _digest(self, name: str, value: object) -> str | None:
        return self._code(name, value).digest or self._makers.get(id(value), (None, None))[1]

    def _code(self, name: str, value: object) -> "Code":
        from pyplyne.cache.code import Code

        if id(value) not in self._codes:
            self._codes[id(value)] = value, self._digests_for(name, value).of([value])
            if type(value) is getattr(sys.modules.get("polars"), "LazyFrame", None):
                from pyplyne.cache.signatures import signature_of

                signature = signature_of(value, self._fingerprints)
                self._codes[id(value)] = value, Code(signature and signature.digest)
        return self._codes[id(value)][1]

    def _digests_for(self, name: str, value: object) -> "CodeDigests":
        return self._imported if "." in name or _is_imported(value) else self._others

    def _digest_now(self, value: object) -> str | None:
        return self._others.of([value]).digest

    # Stored results

    def look_up(self, key: str) -> CallResult | Cause:
        """The result that stands, or what is wrong with it."""
        if self.force and key not in self._fresh:
            return Cause(Why.FORCED)
        if (kept := self.store.get(f"call:{key}")) is None:
            return Cause(Why.NOT_STORED, is_stale=True)
        result = CallResult(FileRecord(*kept[0]), *kept[1:])
        return self.changed_setting(result) or self.files.why_stale(result.files) or result

    def changed_setting(self, result: CallResult) -> Cause | None:
        for name, then in result.settings.items():
            if self.setting(name) not in (then, None):
                words = f"the {name[1:]}" if name.startswith("=") else f"${name}"
                return Cause(Why.CHANGED, (_SETTING_WORDS.get(name, words),), is_stale=True)
        return None

    def restore_generators(self, result: CallResult) -> None:
        """In its turn, so that later code draws what it would have, had the call been made here."""
        for generator, state in result.generators.items():
            from pyplyne.cache.generators import restore

            restore(generator, state)
            self._seeded.add(generator)

    def setting(self, name: str) -> str | None:
        """Of something besides files that a result depends on. None if there is no telling, as in a dry run."""
        if name == _THE_ENVIRONMENT:
            return environment_digest()
        if name == _THE_SETUP:
            return self.setup.digest
        if name.startswith(_THE_SEED):
            if (generator := name.removeprefix(_THE_SEED)) in self._seeded - self.setup.seeded:
                from pyplyne.cache.generators import random_states

                return digest(random_states()[generator])
            return str(generator in self.setup.seeded)
        if name.startswith(_OF_A_MODULE):
            module, _, chain = name.removeprefix(_OF_A_MODULE).partition(":")
            if module not in sys.modules:
                return None
            value = member_of(sys.modules[module], (module, *chain.split(".")))[1]
            return self._code(name + ".", value).digest or os.urandom(8).hex()
        return digest(os.environ.get(name) if name else date.today())

    def discard(self, key: str) -> None:
        self.store.put(f"call:{key}", None)
        self.store.commit()

    def load(self, keyed: KeyedCall, result: CallResult) -> list[object]:
        """Its value, or nothing if that has been lost. Its receiver becomes as the call left it."""
        return self._restored(keyed, result, self.stored_bytes(keyed.key or "", result.version))

    def stored_bytes(self, key: str, version: str | None) -> bytes | None:
        data = self.store.get_bytes(f"returned:{key}")
        return data if data is not None and digest_bytes(data) == version else None

    def adopt(self, keyed: KeyedCall, attempt: Attempt) -> list[object]:
        """The value of a call that has just been made: a copy, so that it is just what later runs will get."""
        self._fresh.add(keyed.key or "")
        if attempt.result.files.written:
            self.files.forget()
        if attempt.data is None and keyed.key and not (attempt.result.files.unsteady or keyed.receiver is not None):
            self._makers[id(attempt.value)] = attempt.value, digest(keyed.key, attempt.result)
        return self._restored(keyed, attempt.result, attempt.data)

    def _restored(self, keyed: KeyedCall, result: CallResult, data: bytes | None) -> list[object]:
        parts = self._parts(keyed) if result.parts else []
        if data is None or len(parts) != result.parts:
            return []
        try:
            with observation.unobserved():
                value = values.decode(data, parts)
            if parts:
                assert isinstance(value, tuple)
                value, states = value
                changes.restore(states)
                self.forget_values()
        except Exception:  # such as an object whose class has gone
            return []
        return [value]

    def _parts(self, keyed: KeyedCall) -> list[object]:
        """Of its receiver, as they were before the call."""
        return self._watched.pop(keyed.call, None) or changes.parts_of(keyed.receiver)

    def keep(self, key: str | None, attempt: Attempt) -> CallResult:
        """At once, as the process may be killed during the next call. With no `version`, it couldn't be kept."""
        result, data = attempt.result, attempt.data
        for name in (os.environ.keys() & result.settings.keys()) - {"PWD"}:  # the shell's, and no password
            remember_variable(name, os.environ[name])
        if key is None or data is None or holds_secret(data) or result.version is None:
            return result._replace(version=None)
        shown = result._replace(
            files=self.files.keep(result.files),
            warnings=redact_data(result.warnings),
            checks=redact_data(result.checks),
        )
        self.store.put_bytes(f"returned:{key}", data)
        self.store.put(f"call:{key}", shown)
        self.store.commit()
        return result

    # Making a call

    def attempt(self, keyed: KeyedCall) -> Attempt:
        """Makes it in this process. Table verbs in it do their work as it comes, as they would in a worker."""
        from pyplyne.cache.generators import GeneratorUses
        from pyplyne.cache.library_memory import watching_libraries
        from pyplyne.processes.trees import start_guard

        start_guard()  # before the observing, which would count its files
        parts = changes.parts_of(keyed.receiver)
        watched, listener = changes.Watched(parts, self._digest_now), _CallObserver(self)
        codes = [self._code(name, value) for name, value in keyed.reads.items()]
        for code in codes:
            code.clear_memos()
        variables = [variable for code in codes for variable in code.variables]
        from pyplyne.cache.module_state import ModuleState

        modules = ModuleState(variables, filter(_is_imported, keyed.reads.values()))
        summary = self._others.summary(keyed.call.expression.__code__)
        for name in summary.shell_variables | {text for text in summary.texts if text in self._others.environment}:
            listener.read_setting(name)
        before = [
            variable
            for (name, read), code in zip(keyed.reads.items(), codes, strict=True)
            for variable in self._digests_for(name, read).variables_of(code)
        ]
        environment = environment_digest()
        uses_python = any(map(_may_run_code, keyed.reads.values()))
        for name in (_THE_SETUP, *read_on_import, *_named_in_text(keyed, summary.texts, codes)) if uses_python else ():
            listener.read_setting(name)
        generators = GeneratorUses() if uses_python else None
        value, error, start, started = None, None, time.perf_counter(), time.time_ns()
        arguments = [*keyed.reads.values(), *summary.texts]
        mentioned = [value for name, value in keyed.reads.items() if name not in keyed.call.path_parts]
        mentioned += summary.texts.difference(keyed.call.path_parts)
        asked = VariableUses()
        tokens = context.observer.set(listener), findings.store.set(findings.compute_afresh)
        try:
            with observation.observe(mentioned) as seen, ExitStack() as stack:
                if generators:
                    stack.enter_context(generators.watching(variables))
                    stack.enter_context(watching_libraries(seen, keyed.call.form, arguments))
                    asked = stack.enter_context(watching_environment())
                value = keyed.call.make()
        except Exception as raised:
            error = raised
        finally:
            context.observer.reset(tokens[0])
            findings.store.reset(tokens[1])
        seconds = time.perf_counter() - start
        timed_uses = timed_uses_of(seen, started)
        sources = {file for code in codes for file in code.files}
        files = record_of(seen, self._fingerprints, sources, reads_times=any(code.reads_times for code in codes))
        if files.has_read_data:
            modules.restore()
        found = asked.replaced | asked.read  # setting one to what it was is no change only while it is so
        listener.settings |= {name: digest(then) for name, then in found.items() if name and "=" not in name}
        reads_any = asked.is_listed or summary.reads_any_variable or any(code.reads_any_variable for code in codes)
        if seen.started_process or reads_any:
            listener.settings[_THE_ENVIRONMENT] = environment
        result = CallResult(files, None, listener.settings, listener.warnings, listener.checks, claims=listener.claims)
        with observation.unobserved():
            state = self._changed_state(keyed, codes, before)
            state = state or next((f"${name}" for name in asked.changed()), None)
            state = state or (None if os.getcwd() == seen.folder else "the working directory")
            if generators:
                result = result._replace(generators=self._note_draws(generators, listener))
                if any(
                    each in self.setup.seeded or any(c.is_seeded for c in codes) for each in generators.drawn_as_found()
                ):
                    state = state or "a random generator that was seeded outside it"
            if state:
                listener.warnings.append(f"this cached call changes {state}, so it runs every time and in order")
                self.forget_modules()
            changed = [name for name, read in keyed.reads.items() if self._has_changed(keyed, name, read)]
            if changed:
                self.forget_values()
            held = set(map(id, parts))
            if others := [name for name in changed if id(keyed.reads[name]) not in held]:
                error = error or _refusal(others[0])
            if error:
                return Attempt(result, None, None, error, seconds, seen.limitation, state, timed_uses)
            if parts and (changed or id(value) in held or not keyed.key):
                states = watched.states()
                data = None if states is None else values.encode_object((value, states), LARGEST_VALUE_BYTES, parts)
                result = result._replace(parts=len(parts))
                self._watched[keyed.call] = parts
            else:
                data = values.encode_object(value, LARGEST_VALUE_BYTES)
        # An address may hold a key.
        if data is not None and not (state or is_url_with_query(value) or holds_secret(data)):
            result = result._replace(version=digest_bytes(data))
        return Attempt(result, data, value, None, seconds, seen.limitation, state, timed_uses)

    def _note_draws(self, uses: "GeneratorUses", listener: "_CallObserver") -> dict[str, str]:
        """Gives the states to restore. A draw after an earlier call's seed depends on the state that it found."""
        from pyplyne.cache.generators import saved

        seeded = uses.left_seeded()
        for generator in uses.drawn_as_found():
            if generator in self._seeded - self.setup.seeded:
                listener.settings[_THE_SEED + generator] = digest(uses.before[generator])
                seeded.add(generator)
            listener.read_setting(_THE_SEED + generator)
        return {generator: saved(generator) for generator in sorted(seeded)}

    def _changed_state(
        self, keyed: KeyedCall, codes: "Sequence[Code]", before: "Sequence[DescribedVariable]"
    ) -> str | None:
        """A module's variable, or what a function holds, that the call has left other than its key describes."""
        if variable := self._imported.first_changed(before):
            return f"`{variable}`"
        for (name, value), code in zip(keyed.reads.items(), codes, strict=True):
            is_member = self._digests_for(name, value) is self._imported and isinstance(value, FunctionType | type)
            if is_member and code.own and self._imported.differs(value, code.own[0]):
                return f"what `{name}` holds"
        return None

    def _has_changed(self, keyed: KeyedCall, name: str, value: object) -> bool:
        if isinstance(value, _UNCHANGING) or _is_imported(value) or id(value) in self._makers:
            return False
        from inspect import isroutine

        if isroutine(value) and value is not keyed.receiver:  # what it reaches is its module's own business
            return False
        if not keyed.digests[name] or type(value) is getattr(sys.modules.get("polars"), "LazyFrame", None):
            return False
        return self._digest_now(value) != keyed.digests[name]


class _CallObserver(context.Observer):
    def __init__(self, calls: CallCache) -> None:
        self._calls = calls
        self.settings: dict[str, str] = {}
        self.warnings: list[str] = []
        self.checks: list[context.CheckOutcome] = []
        self.claims: list[str] = []

    def warn(self, message: str, site: context.Site | None) -> None:
        self.warnings.append(message)

    def checked(self, outcome: context.CheckOutcome) -> None:
        self.checks.append(outcome)

    def read_setting(self, variable: str | None) -> None:
        self.settings.setdefault(variable or _THE_DATE, self._calls.setting(variable or _THE_DATE) or "")

    def input_files(self, path: str, expand: Callable[[], list[str]]) -> Mapping[str, str | None]:
        observation.mention(found := expand())
        return dict.fromkeys(found)

    def publishing(self, destination: str, staged: str) -> None:
        """A writer leaves a file alone if it has the same bytes, and it is an output all the same."""
        use = accesses.REPLACE | (accesses.MOVE_IN if os.path.isdir(staged) else 0)
        observation.note(destination, use, is_real=True)

    def claim_output(self, path: str) -> None:
        self.claims.append(path)

    def later_outputs(self) -> object:
        return self._calls.later_outputs()

    def cached(self, call: CachedCall) -> object:
        self._calls.forget_values()  # the call around it may do anything
        self._calls.files.forget()
        return self._calls.evaluate(call, self)


def _may_run_code(value: object) -> bool:
    return _is_imported(value) or not (isinstance(value, str | int | PurePath) or values.is_plain(value))


def _is_imported(value: object) -> bool:
    """Whether it is a module, or a function or class of one."""
    if isinstance(value, ModuleType):
        return True
    home = sys.modules.get(getattr(value, "__module__", None) or "") if callable(value) else None
    return home is not None and getattr(home, getattr(value, "__name__", ""), None) is value


def _named_in_text(keyed: KeyedCall, texts: Iterable[str], codes: "Sequence[Code]") -> Iterator[str]:
    """A helper may hand its argument to pandas or DuckDB, which look its words up among the helper's variables."""
    from pyplyne.cache.bytecode import words_in

    namespaces = {namespace["__name__"]: namespace for code in codes for namespace, _ in code.variables}
    if namespaces:
        given = (each for value in keyed.reads.values() for each in _items(value) if isinstance(each, str))
        for chain in words_in(text for text in (*texts, *given) if len(text) < _LONGEST_QUERY):
            for module, namespace in namespaces.items():
                is_variable = chain[0] in namespace and not chain[0].startswith("__")
                if is_variable and (chain[1:] or not isinstance(namespace[chain[0]], ModuleType)):
                    yield f"{_OF_A_MODULE}{module}:{'.'.join(chain)}"


def _items(value: object) -> Iterable[object]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value]


def _refusal(name: str) -> ArgumentChanged:
    error = ArgumentChanged(f"this cached call changed its argument `{name}`, which a stored result wouldn't do")
    return with_hint(error, "have it change a copy and return that, or call it without `cache`")
