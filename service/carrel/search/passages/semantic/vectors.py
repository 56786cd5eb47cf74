"""Passages' vectors, in files beside the segments. They go by a passage's digest, so they outlast moves and edits."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from carrel.search.passages import index_folders
from carrel.search.passages.index import TERMS, VECTORS, Index
from carrel.search.passages.segments import Array

_FULL_ROWS, _MOST_SMALL = 10_000, 8


class _Block(NamedTuple):
    digests: Array
    values: Array
    """A byte for each dimension. Times its row's scale, that is the vector."""
    scales: Array


class Vectors:
    """Those of one workspace and one model."""

    def __init__(self, index: Index, identity: str, *, only_digests: bool = False) -> None:
        self._index, self._suffix = index, f".{identity}{VECTORS}"
        self._blocks: dict[str, _Block] = {}
        for name in index_folders.names_in(index.folder, self._suffix):
            if block := self._read(name, only_digests):
                self._blocks[name] = block

    def __len__(self) -> int:
        return sum(len(block.digests) for block in self._blocks.values())

    def rows_of(self, digests: Array) -> Array:
        """Where each one's vector is, or -1."""
        known = np.concatenate([np.empty(0, np.uint64), *(block.digests for block in self._blocks.values())])
        if not len(known):
            return np.full(len(digests), -1)
        order = known.argsort()
        rows = order[np.minimum(known[order].searchsorted(digests), len(known) - 1)]
        return np.where(known[rows] == digests, rows, -1)

    def similarities(self, vector: Array) -> Array:
        """The cosine with each row."""
        return np.concatenate(
            [np.einsum("ij,j->i", block.values, vector) * block.scales for block in self._blocks.values()]
        )

    def vector(self, row: int) -> Array:
        for block in self._blocks.values():
            if row < len(block.digests):
                break
            row -= len(block.digests)
        return np.asarray(block.values[row] * block.scales[row])

    def add(self, digests: Sequence[int], vectors: Array) -> None:
        scales = np.maximum(np.abs(vectors).max(axis=1), 1e-9) / 127
        values = np.rint(vectors / scales[:, None]).astype(np.int8)
        self._save(_Block(np.array(digests, np.uint64), values, scales))

    def join_small_files(self) -> None:
        index_folders.discard_others(self._index.folder, (TERMS, self._suffix))
        small = [name for name, block in self._blocks.items() if len(block.digests) < _FULL_ROWS]
        if len(small) > _MOST_SMALL:
            self._rewrite(small, None)

    def keep_only(self, digests: Array) -> None:
        for name, block in list(self._blocks.items()):
            if not np.isin(block.digests, digests).all():
                self._rewrite([name], digests)

    def _rewrite(self, names: list[str], wanted: Array | None) -> None:
        if blocks := [block for name in names if (block := self._read(name, only_digests=False))]:
            joined = _Block(*map(np.concatenate, zip(*blocks, strict=True)))
            stays = slice(None) if wanted is None else np.isin(joined.digests, wanted)
            if self._save(_Block(*(column[stays] for column in joined))):
                for name in names:
                    index_folders.discard(self._index.folder, name)
                    del self._blocks[name]

    def _save(self, block: _Block) -> bool:
        data = io.BytesIO()
        np.savez(data, **block._asdict())
        name = self._index.save(self._suffix, data.getvalue())
        self._blocks[name] = block
        return bool(name)

    def _read(self, name: str, only_digests: bool) -> _Block | None:
        try:
            with open(f"{self._index.folder}/{name}", "rb") as file, np.load(file) as arrays:
                if only_digests:
                    return _Block(arrays["digests"], np.empty(0), np.empty(0))
                return _Block(**arrays)
        except Exception:  # zipfile and numpy have many ways to say that it is damaged
            index_folders.discard(self._index.folder, name)
            return None
