"""Filters, which let a repeated search pass over most files without opening them. The searchers keep one for each file.

A filter is a bit set with one bit for the hash of each run of four bytes in the text. If a pattern's plain text has a
run whose bit is missing, the file cannot match. A filter may let a file through in vain, but it never holds back one
that matches. The benchmark's group `shortcuts` shows what they gain.
"""

from carrel.search.patterns import Pattern

ANYTHING = b"\xff"
"""The filter of a file that has to be searched every time."""
NOT_TEXT = b""
"""The filter of a binary file."""

_RUN_BYTES = 4
_MULTIPLIER = 0x9E3779B1
_HASH_BITS = 18
_SHIFT = 32 - _HASH_BITS
_MOST_BITS = 1 << _HASH_BITS
_FEWEST_BITS = 256
_LEAST_FILL = 0.15
"""A filter with a smaller share of its bits set is folded to half its size."""
_RUNS_AT_ONCE = 1 << 16
_MOST_PROBES = 32

Probes = list[list[tuple[int, int]]]
"""For each alternative of a pattern, the bits that a filter must have, each as a byte's index and a mask."""


class GuessedTextFilter(bytes):
    """The filter of a text whose encoding is a guess."""


def make_filter(text: bytes) -> bytes:
    """Make the filter for a file's text, as `lines.searchable` gives it."""
    import numpy

    text = _folded(text)
    size = 1 << (2 * len(text)).bit_length()
    bits = numpy.zeros(min(max(size, _FEWEST_BITS), _MOST_BITS), bool)
    run_count = len(text) - _RUN_BYTES + 1
    for start in range(0, run_count, _RUNS_AT_ONCE):
        # Each 32-bit number starts one byte after the last.
        count = min(_RUNS_AT_ONCE, run_count - start)
        runs = numpy.ndarray(count, "<u4", buffer=text, offset=start, strides=(1,))
        hashes = runs * _MULTIPLIER
        hashes >>= _SHIFT
        hashes &= len(bits) - 1
        bits[hashes.astype(numpy.intp)] = True
    while len(bits) > _FEWEST_BITS and numpy.count_nonzero(bits) < len(bits) * _LEAST_FILL:
        half = len(bits) // 2
        bits = bits[:half] | bits[half:]
    return numpy.packbits(bits, bitorder="little").tobytes()


class FilterTest:
    """Tells from files' filters which of them may match one pattern."""

    def __init__(self, hashes: list[list[int]]) -> None:
        self._hashes = hashes
        self._probes_by_size: dict[int, Probes] = {}

    @classmethod
    def of(cls, pattern: Pattern) -> "FilterTest | None":
        """The test for a pattern. None if a line could match with too little plain text in it."""
        hashes = [_hashes(needles, pattern.ignores_case) for needles in pattern.needles]
        return cls(hashes) if all(hashes) else None

    def passing(self, filters: list[bytes | None]) -> list[int]:
        """The indexes of all but those filters that rule a match out. None stands for a file that has no filter."""
        passed = []
        known = self._probes_by_size
        for index, bits in enumerate(filters):
            if not bits:
                passed.append(index)
                continue
            for probes in known.get(len(bits)) or self._make_probes(len(bits)):
                for byte, bit in probes:
                    if not bits[byte] & bit:
                        break
                else:  # it has every bit of this alternative
                    passed.append(index)
                    break
        return passed

    def _make_probes(self, size: int) -> Probes:
        probes = []
        for hashes in self._hashes:
            probes.append([((value // 8) % size, 1 << (value % 8)) for value in hashes])
        self._probes_by_size[size] = probes
        return probes


def _folded(text: bytes) -> bytes:
    """The text with ASCII in lower case. The Kelvin sign and the long s are the only other cases of ASCII letters."""
    if not text.isascii():
        text = text.replace("\u212a".encode(), b"k").replace("\u017f".encode(), b"s")
    return text.lower()


def _hashes(needles: tuple[str, ...], ignores_case: bool) -> list[int]:
    """The hashes of the needles' runs, or an even sample of them if they are many."""
    runs: dict[bytes, None] = {}
    for needle in needles:
        if ignores_case:  # filters do not fold the case of other alphabets
            needle = "".join(char if char.isascii() or _has_no_case(char) else "\n" for char in needle)
        for piece in _folded(needle.encode()).split(b"\n"):
            for start in range(len(piece) - _RUN_BYTES + 1):
                runs[piece[start : start + _RUN_BYTES]] = None
    hashes = [(int.from_bytes(run, "little") * _MULTIPLIER & 0xFFFFFFFF) >> _SHIFT for run in runs]
    step = len(hashes) // _MOST_PROBES + 1
    return hashes[::step]


def _has_no_case(char: str) -> bool:
    """Whether it is kana, Han or Hangul. Python's own tables may be older than the engine's, so they are not asked."""
    return "\u3000" <= char <= "\u9fff" or "\uac00" <= char <= "\ud7a3"
