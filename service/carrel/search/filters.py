"""A small filter for each file that tells which runs of four bytes its text cannot hold.

A filter is a bit set with one bit for each hash of such a run. It may let a file through in
vain, but it never holds back one that matches. The benchmark's group `shortcuts` shows what they gain.
"""

from carrel.search.patterns import Pattern

ANYTHING = b"\xff"
"""For a file that has to be searched every time."""
NOT_TEXT = b""

_MULTIPLIER = 0x9E3779B1
_MOST_BITS_LOG, _FEWEST_BITS = 18, 256
_SHIFT = 32 - _MOST_BITS_LOG
_SLICE = 1 << 16
_MOST_PROBES = 32

Probes = list[list[tuple[int, int]]]


class OfGuess(bytes):
    """The filter of a text whose encoding is a guess."""


def make_filter(text: bytes) -> bytes:
    """For a file's text as `lines.searchable` gives it."""
    import numpy

    text = _folded(text)
    bits = numpy.zeros(min(max(1 << (2 * len(text)).bit_length(), _FEWEST_BITS), 1 << _MOST_BITS_LOG), bool)
    for start in range(0, len(text) - 3, _SLICE):
        # Each 32-bit number starts one byte after the last.
        hashes = numpy.ndarray(min(_SLICE, len(text) - 3 - start), "<u4", text, start, (1,)) * _MULTIPLIER
        hashes >>= _SHIFT
        hashes &= len(bits) - 1
        bits[hashes.astype(numpy.intp)] = True
    while len(bits) > _FEWEST_BITS and numpy.count_nonzero(bits) < len(bits) * 0.15:
        bits = bits[: len(bits) // 2] | bits[len(bits) // 2 :]
    return numpy.packbits(bits, bitorder="little").tobytes()


class Sieve:
    """Asks filters about one pattern."""

    def __init__(self, hashes: list[list[int]]) -> None:
        self._hashes = hashes
        self._probes: dict[int, Probes] = {}

    @classmethod
    def of(cls, pattern: Pattern) -> "Sieve | None":
        """None if a line could match with too little plain text in it."""
        hashes = [_hashes(needles, pattern.ignores_case) for needles in pattern.needles]
        return cls(hashes) if all(hashes) else None

    def passing(self, filters: list[bytes | None]) -> list[int]:
        """The places of all but those filters that rule a match out."""
        passed, known = [], self._probes
        for place, bits in enumerate(filters):
            if not bits:
                passed.append(place)
                continue
            for probes in known.get(len(bits)) or self._probes_for(len(bits)):
                for byte, bit in probes:
                    if not bits[byte] & bit:
                        break
                else:
                    passed.append(place)
                    break
        return passed

    def _probes_for(self, size: int) -> Probes:
        probes = [[((value >> 3) % size, 1 << (value & 7)) for value in values] for values in self._hashes]
        self._probes[size] = probes
        return probes


def _folded(text: bytes) -> bytes:
    """ASCII in lower case. The Kelvin sign and the long s are the only other cases of ASCII letters."""
    if not text.isascii():
        text = text.replace("\u212a".encode(), b"k").replace("\u017f".encode(), b"s")
    return text.lower()


def _hashes(needles: tuple[str, ...], ignores_case: bool) -> list[int]:
    runs: dict[bytes, None] = {}
    for needle in needles:
        if ignores_case:  # filters do not fold the case of other alphabets
            needle = "".join(char if char.isascii() or _has_no_case(char) else "\n" for char in needle)
        for piece in _folded(needle.encode()).split(b"\n"):
            runs |= dict.fromkeys(piece[at : at + 4] for at in range(len(piece) - 3))
    hashes = [(int.from_bytes(each, "little") * _MULTIPLIER & 0xFFFFFFFF) >> _SHIFT for each in runs]
    return hashes[:: len(hashes) // _MOST_PROBES + 1]


def _has_no_case(char: str) -> bool:
    """Kana, Han and Hangul. Python's own tables may be older than the engine's, so they are not asked."""
    return "\u3000" <= char <= "\u9fff" or "\uac00" <= char <= "\ud7a3"
