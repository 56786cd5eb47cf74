"""Storing passages' vectors, in files beside the segments.

A vector is found by its passage's digest, so it outlasts a move of the file, and edits elsewhere in it.
"""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from carrel.search.passages import index_folders
from carrel.search.passages.index import SEGMENT_SUFFIX, VECTORS_SUFFIX, Index
from carrel.search.passages.segments import Array

_FULL_FILE_ROWS = 10_000
_MOST_SMALL_FILES = 8


class _VectorFile(NamedTuple):
    """The arrays of one file, with a row for each passage."""

    digests: Array
    values: Array
    """A byte for each dimension. Times its row's scale, that is the vector."""
    scales: Array


class Vectors:
    """The vectors of one workspace and one model. Their rows are numbered through all the files."""

    def __init__(self, index: Index, identity: str, *, only_digests: bool = False) -> None:
        """With `only_digests` it knows which passages have a vector, but does not load the vectors."""
        self._index = index
        self._suffix = f".{identity}{VECTORS_SUFFIX}"
        self._blocks: dict[str, _VectorFile] = {}
        for name in index_folders.names_in(index.folder, self._suffix):
            if block := self._read(name, only_digests):
                self._blocks[name] = block

    def __len__(self) -> int:
        return sum(len(block.digests) for block in self._blocks.values())

    def rows_of(self, digests: Array) -> Array:
        """The row of each digest's vector, or -1 if it has none."""
        known = np.concatenate([np.empty(0, np.uint64), *(block.digests for block in self._blocks.values())])
        if not len(known):
            return np.full(len(digests), -1)
        order = known.argsort()
        nearest = known[order].searchsorted(digests)
        rows = order[np.minimum(nearest, len(known) - 1)]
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
        """Store the vectors of these passages as a new file, rounded to a byte for each dimension."""
        scales = np.maximum(np.abs(vectors).max(axis=1), 1e-9) / 127
        values = np.rint(vectors / scales[:, None]).astype(np.int8)
        self._save(_VectorFile(np.array(digests, np.uint64), values, scales))

    def join_small_files(self) -> None:
        index_folders.discard_others(self._index.folder, (SEGMENT_SUFFIX, self._suffix))
        small = [name for name, block in self._blocks.items() if len(block.digests) < _FULL_FILE_ROWS]
        if len(small) > _MOST_SMALL_FILES:
            self._rewrite(small, None)

    def keep_only(self, digests: Array) -> None:
        """Delete the vectors of all other passages."""
        for name, block in list(self._blocks.items()):
            if not np.isin(block.digests, digests).all():
                self._rewrite([name], digests)

    def _rewrite(self, names: list[str], wanted: Array | None) -> None:
        """Replace these files by one. With `wanted`, only the vectors of those digests stay."""
        blocks = []
        for name in names:
            if block := self._read(name, only_digests=False):
                blocks.append(block)
        if not blocks:
            return
        digests = np.concatenate([block.digests for block in blocks])
        values = np.concatenate([block.values for block in blocks])
        scales = np.concatenate([block.scales for block in blocks])
        stays = slice(None) if wanted is None else np.isin(digests, wanted)
        was_stored = self._save(_VectorFile(digests[stays], values[stays], scales[stays]))
        if was_stored:
            for name in names:
                index_folders.discard(self._index.folder, name)
                del self._blocks[name]

    def _save(self, block: _VectorFile) -> bool:
        """Use the block from now on, and return whether it could be stored too."""
        data = io.BytesIO()
        np.savez(data, **block._asdict())
        name = self._index.save(self._suffix, data.getvalue())
        self._blocks[name] = block
        return bool(name)

    def _read(self, name: str, only_digests: bool) -> _VectorFile | None:
        try:
            with open(f"{self._index.folder}/{name}", "rb") as file, np.load(file) as arrays:
                if only_digests:
                    return _VectorFile(arrays["digests"], np.empty(0), np.empty(0))
                return _VectorFile(**arrays)
        except Exception:  # zipfile and numpy have many ways to say that it is damaged
            index_folders.discard(self._index.folder, name)
            return None
