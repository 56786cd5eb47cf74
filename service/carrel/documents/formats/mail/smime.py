"""The message inside an S/MIME envelope that is signed but not encrypted. The envelope is in ASN.1's BER."""

_SIGNED_DATA = bytes.fromhex("06092a864886f70d010702")
_DATA = bytes.fromhex("06092a864886f70d010701")
_OCTETS, _CONSTRUCTED, _LONG = 0x04, 0x20, 0x80


def signed_content(envelope: bytes) -> bytes | None:
    start = envelope.find(_DATA)
    if _SIGNED_DATA not in envelope[:32] or start < 0:
        return None
    at = start + len(_DATA)
    pieces: list[bytes] = []
    # The content is one string or a run of them, within wrappers. The signer's certificates come after it.
    while at + 1 < len(envelope) and (
        envelope[at] == _OCTETS or (envelope[at] & _CONSTRUCTED and not pieces)
    ):
        tag, size = envelope[at : at + 2]
        at += 2
        if size & _LONG:
            digits = size - _LONG
            size = int.from_bytes(envelope[at : at + digits])
            at += digits
        if tag == _OCTETS:
            pieces.append(envelope[at : at + size])
            at += size
    return b"".join(pieces) or None
