"""What a run's results rest on, in a form that can be compared with the files later, without running the program."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from pyplyne.cache.digests import digest


class NodeBasis(NamedTuple):
    key: str | None  # of its result in the cache
    needs: Sequence[int]  # the nodes that may affect it
    reads: Sequence[str]  # the files, folders and globs that it reads itself
    contents: str  # `digest_of_files` of what those held
    doubt: str | None  # why only a run could tell whether it still stands
    may_hold_secret: bool = False  # which no other process would know to mask


class RunBasis(NamedTuple):
    folder: str  # of the cache
    directory: str  # the working directory
    software: str
    sources: Mapping[str, str]  # the digest of each .ply file's text
    nodes: Mapping[int, NodeBasis]

    def as_json(self) -> list[object]:
        return [self.folder, self.directory, self.software, self.sources, list(self.nodes.items())]

    @classmethod
    def from_json(cls, data: Sequence[Any]) -> Self:
        return cls(data[0], data[1], data[2], data[3], {index: NodeBasis(*node) for index, node in data[4]})


def digest_of_files(digests: Mapping[str, str]) -> str:
    return digest(sorted(digests.items())) if digests else ""
