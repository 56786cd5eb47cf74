"""Takes the message out of an S/MIME envelope that is signed but not encrypted.

The envelope is in ASN.1's BER, where each value is a tag, a length and its content.
"""

_SIGNED_DATA_OID = bytes.fromhex("06092a864886f70d010702")
_DATA_OID = bytes.fromhex("06092a864886f70d010701")
_OCTET_STRING = 0x04
_CONSTRUCTED_FLAG = 0x20
_LONG_LENGTH_FLAG = 0x80


def signed_content(envelope: bytes) -> bytes | None:
    """Return the signed message, or None if the envelope holds none in the clear."""
    start = envelope.find(_DATA_OID)
    if _SIGNED_DATA_OID not in envelope[:32] or start < 0:
        return None
    offset = start + len(_DATA_OID)
    pieces: list[bytes] = []
    # The content is one string or a run of them, within wrappers. The signer's certificates come after it.
    while offset + 1 < len(envelope):
        tag, length = envelope[offset : offset + 2]
        is_wrapper = tag & _CONSTRUCTED_FLAG and not pieces
        if tag != _OCTET_STRING and not is_wrapper:
            break
        offset += 2
        if length & _LONG_LENGTH_FLAG:
            length_bytes = length - _LONG_LENGTH_FLAG
            length = int.from_bytes(envelope[offset : offset + length_bytes])
            offset += length_bytes
        if tag == _OCTET_STRING:
            pieces.append(envelope[offset : offset + length])
            offset += length
    return b"".join(pieces) or None
