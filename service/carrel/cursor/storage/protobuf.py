"""Just enough of the protobuf wire format to read the command-line agent's lists of messages."""

from collections.abc import Iterator

_VARINT = 0
_LENGTH_DELIMITED = 2
_FIXED_SIZES = {1: 8, 5: 4}  # in bytes, by wire type
_WIRE_TYPES = 8  # a tag is the field's number times this, plus the wire type
_LONGEST_VARINT = 10


def byte_fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """The number and value of each field that holds bytes. Raises ValueError if this is no protobuf."""
    offset = 0
    while offset < len(message):
        tag, offset = _read_varint(message, offset)
        field_number, wire_type = divmod(tag, _WIRE_TYPES)
        if wire_type == _VARINT:
            _, offset = _read_varint(message, offset)
        elif wire_type == _LENGTH_DELIMITED:
            length, offset = _read_varint(message, offset)
            yield field_number, message[offset : offset + length]
            offset += length
        elif wire_type in _FIXED_SIZES:
            offset += _FIXED_SIZES[wire_type]
        else:
            raise ValueError(f"unknown wire type {wire_type}")
    if offset > len(message):
        raise ValueError("the last field is cut short")


def _read_varint(message: bytes, start: int) -> tuple[int, int]:
    """The number at `start`, and the offset after it. Each byte has seven bits of it, the lowest first."""
    value = 0
    for position, byte in enumerate(message[start : start + _LONGEST_VARINT]):
        value |= (byte & 0x7F) << (7 * position)
        if byte < 0x80:  # the top bit says that more follow
            return value, start + position + 1
    raise ValueError("a number does not end")
