"""Tar's header blocks, in the pax format of POSIX.1-2001.

`tarfile` takes several times as long to make a header as reading a small file does. Its reader keeps every header
in memory, reads an extended header of any size, and takes a cut-off archive for a whole one.
"""

import functools
import re
import zlib
from typing import NamedTuple

from carrel.container.members import Member, MemberType

BLOCK = 512
END = bytes(2 * BLOCK)
EXTENDED = b"x"

_FLAGS: dict[MemberType, bytes] = {"file": b"0", "directory": b"5", "symlink": b"2"}
_TYPES = {flag: member_type for member_type, flag in _FLAGS.items()}
_NAME_BYTES = 100
_NUMBER_LIMIT = 8**11
_SECOND_NS = 10**9
_TIME = re.compile(rb"(-?)(\d{1,18})(?:\.(\d{1,9}))?")
_MAGIC = b"ustar\x0000"
_TAIL = _MAGIC.ljust(BLOCK - 257, b"\0")
_BLANK_CHECKSUM = b" " * 8
_FIXED_SUM = sum(_TAIL + _BLANK_CHECKSUM)


class Block(NamedTuple):
    """The fields of one header block."""

    name: bytes
    mode: int
    size: int
    mtime: int
    flag: bytes
    target: bytes


def padding(size: int) -> bytes:
    """What fills the last block of this much content."""
    return bytes(-size % BLOCK)


def header_of(member: Member) -> bytes:
    """A member's header block, behind an extended header if the block cannot hold all of it."""
    name = member.name.encode("utf-8", "surrogateescape")
    target = member.target.encode("utf-8", "surrogateescape")
    size = member.size
    seconds, fraction = divmod(member.mtime_ns, _SECOND_NS)
    records = b""
    if len(name) > _NAME_BYTES or not name.isascii():
        records += _record(b"path", name)
    if len(target) > _NAME_BYTES or not target.isascii():
        records += _record(b"linkpath", target)
    if size >= _NUMBER_LIMIT:
        records += _record(b"size", b"%d" % size)
        size = 0
    if not 0 <= seconds < _NUMBER_LIMIT:
        sign = b"-" if seconds < 0 else b""
        records += _record(b"mtime", sign + b"%d.%09d" % divmod(abs(member.mtime_ns), _SECOND_NS))
        seconds = 0
    elif fraction:
        records += _record(b"mtime", b"%d.%09d" % (seconds, fraction))
    block = _block(name, member.mode, size, seconds, _FLAGS[member.type], target)
    if not records:
        return block
    return _extended_block(len(records)) + records + padding(len(records)) + block


def _record(key: bytes, value: bytes) -> bytes:
    """One line of an extended header. It starts with its length, which counts its own digits."""
    rest = b" %b=%b\n" % (key, value)
    digits = len(str(len(rest) + len(str(len(rest)))))
    return b"%d%b" % (len(rest) + digits, rest)


@functools.lru_cache(maxsize=256)
def _extended_block(size: int) -> bytes:
    return _block(b"PaxHeader", 0o600, size, 0, EXTENDED, b"")


def _block(name: bytes, mode: int, size: int, mtime: int, flag: bytes, target: bytes) -> bytes:
    numbers = b"%07o\x000000000\x000000000\x00%011o\x00%011o\x00" % (mode, size, mtime)  # no owner or group
    before = name[:_NAME_BYTES].ljust(_NAME_BYTES, b"\0") + numbers
    after = flag + target[:_NAME_BYTES].ljust(_NAME_BYTES, b"\0")
    checksum = _byte_sum(before + after) + _FIXED_SUM
    return b"%b%06o\x00 %b%b" % (before, checksum, after, _TAIL)


def _byte_sum(data: bytes) -> int:
    """`sum(data)` for up to 256 bytes, but quick: it is the lower half of Adler-32."""
    return zlib.adler32(data, 0) & 0xFFFF


def parse_block(data: bytes) -> Block:
    """Read a header block. Raises `ValueError` if it is not one."""
    checksum = _byte_sum(data[:148] + _BLANK_CHECKSUM + data[156:256]) + _byte_sum(data[256:])
    if data[257:265] != _MAGIC or _octal(data[148:156]) != checksum:
        raise ValueError("not a tar header")
    return Block(
        name=data[:100].partition(b"\0")[0],
        mode=_octal(data[100:108]),
        size=_octal(data[124:136]),
        mtime=_octal(data[136:148]),
        flag=data[156:157],
        target=data[157:257].partition(b"\0")[0],
    )


def member_of(block: Block, extended: bytes) -> Member:
    """The member, without content, that a block and its extended header describe. Raises `ValueError` if none."""
    records = _parse_records(extended)
    member_type = _TYPES.get(block.flag)
    size = int(records.get(b"size", block.size))
    if member_type is None or size < 0 or (size and member_type != "file"):
        raise ValueError("not a file, a folder or a link")
    return Member(
        name=records.get(b"path", block.name).decode("utf-8", "surrogateescape"),
        type=member_type,
        size=size,
        mode=block.mode & 0o7777,
        mtime_ns=_nanoseconds(records[b"mtime"]) if b"mtime" in records else block.mtime * _SECOND_NS,
        target=records.get(b"linkpath", block.target).decode("utf-8", "surrogateescape"),
    )


def _octal(field: bytes) -> int:
    digits = field.strip(b"\0 ")
    if not digits.isdigit():
        raise ValueError("not a number")
    return int(digits, 8)


def _parse_records(extended: bytes) -> dict[bytes, bytes]:
    records = {}
    start = 0
    while start < len(extended):
        space = extended.index(b" ", start)
        end = start + int(extended[start:space])
        if not space < end <= len(extended):
            raise ValueError("not a record")
        key, _, value = extended[space + 1 : end - 1].partition(b"=")
        records[key] = value
        start = end
    return records


def _nanoseconds(text: bytes) -> int:
    match = _TIME.fullmatch(text)
    if match is None:
        raise ValueError("not a time")
    sign, seconds, fraction = match.groups(b"")
    return int(sign + seconds + fraction.ljust(9, b"0"))
