"""The keys of cached calls: digests of the values and the code that each reads."""

import os
import sys
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, NamedTuple

from pyplyne import observation
from pyplyne.cache.causes import Cause, Why
from pyplyne.cache.connections import held_by
from pyplyne.cache.digests import digest
from pyplyne.cache.fingerprints import Fingerprints
from pyplyne.cache.variables import globals_of, locals_of, reads_of
from pyplyne.context import CachedCall

if TYPE_CHECKING:  # a run that is up to date reads no code
    from pyplyne.cache.code import Code, CodeDigests, DescribedVariable

FORMAT = 4  # of keys and results
_UNCHANGING = (type(None), int, float, str, bytes, os.PathLike, date, ModuleType, type)


class KeyedCall(NamedTuple):
    call: CachedCall
    reads: Mapping[str, object]
    digests: Mapping[str, str | None]
    key: str | None  # None if something that it reads can't be compared with an earlier run's
    receiver: object  # None unless it could change

    @property
    def doubt(self) -> Cause:
        return Cause.of(Why.MAY_HAVE_CHANGED, next(name for name, found in self.digests.items() if not found))


class CallKeys:
    def __init__(self, fingerprints: Fingerprints, sources: Mapping[str, str]) -> None:
        """`sources` has the digest of each Python file that we have imported."""
        self._fingerprints = fingerprints
        self.by_text: Collection[str] = ()  # the variables that the statement in hand may look up by name
        # What calls leave in their modules, such as a memo, is no part of the next one's key.
        self._code_digests: dict[str, CodeDigests] = {}
        self._sources = sources
        self._codes: dict[int, tuple[object, Code]] = {}  # by id, which holding the value keeps unique
        self._makers: dict[int, tuple[object, str]] = {}  # for the values that only their calls' keys tell apart

    @property
    def imported(self) -> "CodeDigests":
        return self._code_digests_of("imported")

    @property
    def others(self) -> "CodeDigests":
        return self._code_digests_of("others")

    def _code_digests_of(self, kind: str) -> "CodeDigests":
        if kind not in self._code_digests:
            from pyplyne.cache.code import CodeDigests

            self._code_digests[kind] = CodeDigests(self._fingerprints.store.pipeline_folder, self._sources)
        return self._code_digests[kind]

    def forget_values(self) -> None:
        """Between statements."""
        self._codes.clear()
        if "others" in self._code_digests:
            self.others.forget()

    def forget_modules(self) -> None:
        """After code that may have changed their variables."""
        self.forget_values()
        if "imported" in self._code_digests:
            self.imported.forget()

    def forget(self) -> None:
        """After code that may have changed anything."""
        self.forget_modules()
        self._makers.clear()

    def note_maker(self, value: object, maker: str) -> None:
        self._makers[id(value)] = value, maker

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
        return self.imported.of([member])

    def setup_of(self, module: ModuleType) -> "dict[str, Code]":
        return self.imported.of_setup(module)

    def _digest(self, name: str, value: object) -> str | None:
        return self.code(name, value).digest or self._makers.get(id(value), (None, None))[1]

    def code(self, name: str, value: object) -> "Code":
        from pyplyne.cache.code import Code

        if id(value) not in self._codes:
            self._codes[id(value)] = value, self.digests_for(name, value).of([value])
            if type(value) is getattr(sys.modules.get("polars"), "LazyFrame", None):
                from pyplyne.cache.signatures import signature_of

                signature = signature_of(value, self._fingerprints)
                self._codes[id(value)] = value, Code(signature and signature.digest)
        return self._codes[id(value)][1]

    def digests_for(self, name: str, value: object) -> "CodeDigests":
        return self.imported if "." in name or is_imported(value) else self.others

    def digest_now(self, value: object) -> str | None:
        return self.others.of([value]).digest

    def changed_state(
        self, keyed: KeyedCall, codes: "Sequence[Code]", before: "Sequence[DescribedVariable]"
    ) -> str | None:
        """A module's variable, or what a function holds, that the call has left other than its key describes."""
        if variable := self.imported.first_changed(before):
            return f"`{variable}`"
        if any(held_by(connection) != held for code in codes for connection, held in code.connections):
            return "what a database connection holds in memory"
        for (name, value), code in zip(keyed.reads.items(), codes, strict=True):
            is_member = self.digests_for(name, value) is self.imported and isinstance(value, FunctionType | type)
            if is_member and code.own and self.imported.differs(value, code.own[0]):
                return f"what `{name}` holds"
        return None

    def has_changed(self, keyed: KeyedCall, name: str, value: object) -> bool:
        if isinstance(value, _UNCHANGING) or is_imported(value) or id(value) in self._makers:
            return False
        from inspect import isroutine

        if isroutine(value) and value is not keyed.receiver:  # what it reaches is its module's own business
            return False
        if not keyed.digests[name] or type(value) is getattr(sys.modules.get("polars"), "LazyFrame", None):
            return False
        return self.digest_now(value) != keyed.digests[name]


def is_imported(value: object) -> bool:
    """Whether it is a module, or a function or class of one."""
    if isinstance(value, ModuleType):
        return True
    home = sys.modules.get(getattr(value, "__module__", None) or "") if callable(value) else None
    return home is not None and getattr(home, getattr(value, "__name__", ""), None) is value
