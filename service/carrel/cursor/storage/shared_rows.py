"""Finding the shared rows that a chat refers to: the texts of edited files, and the blobs of the agent's state.

A shared row's key ends in a hash. A chat's JSON holds such hashes as whole strings, and its `conversationState` is a
protobuf that holds them as bytes. A blob can name further blobs in either way. A hash that is only mentioned in
the middle of a text refers to nothing.
"""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress

from carrel.cursor.json_values import Object, as_text
from carrel.cursor.storage import records
from carrel.cursor.storage.database import CONTENT, StateDb
from carrel.cursor.storage.protobuf import byte_fields

_BLOB, _FILE_TEXT = records.SHARED_KINDS
_HASH_BYTES = 32
_MESSAGES_FIELD = 1  # of the state
_DEEPEST_NESTING = 24
# A quote has backslashes before it in JSON that is itself a string in JSON.
_WHOLE_KEY = re.compile(rb'"((?:agentKv:blob:|composer\.content\.)\w+)\\*"')
_WHOLE_HASH = re.compile(rb'"([0-9a-f]{64})\\*"')
_PROTOBUF_FIELD = re.compile(rb'(?:State|Binary)\\*": ?\\*"(~?[A-Za-z0-9+/]+=*)\\*"')
_PICTURE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF|%PDF")
_HEX = re.compile(rb"(?:[0-9a-f]{2})++")


class SharedRowFinder:
    """Follows references in one database. `found` has the key of each shared row that was reached so far.

    `unreadable_count` says how many of those may be encrypted, so that the blobs which they name were not reached.
    """

    def __init__(self, database: StateDb) -> None:
        self._database = database
        self._tried: set[str] = set()
        self.found: list[str] = []
        self.unreadable_count = 0

    def follow_chat(self, kinds: list[str], chat_id: str) -> None:
        for own_key in records.own_keys(self._database, kinds, chat_id):
            self.follow_row(own_key.kind, self._database.raw(own_key.of(chat_id), CONTENT))

    def follow_row(self, kind: str, value: bytes | None) -> None:
        """Follow the references in the value of one of a chat's own rows, and those in what they lead to."""
        if not value or kind in records.VERBATIM_KINDS:
            return
        waiting = list(_keys_named_in(value))
        while waiting:
            key = waiting.pop()
            if key in self._tried:
                continue
            self._tried.add(key)
            content = self._database.raw(key, CONTENT)
            if content is None:
                continue
            self.found.append(key)
            if key.startswith(_BLOB):
                waiting += _keys_named_in(content)
                if not _is_readable(content):
                    self.unreadable_count += 1


def count_missing_blobs(database: StateDb, record: Object) -> int:
    """How many of the messages that the agent's state lists have no blob. Cursor needs them to continue."""
    state = _decode(as_text(record.get("conversationState")).encode())
    missing = 0
    with suppress(ValueError):
        for number, value in byte_fields(state):
            is_message = number == _MESSAGES_FIELD and len(value) == _HASH_BYTES
            if is_message and database.raw(_BLOB + value.hex(), CONTENT) is None:
                missing += 1
    return missing


def encoded_states(value: bytes) -> Iterator[bytes]:
    """The bytes that a row spells in hex or base64, as its whole value or in a field for the agent's state."""
    if value.startswith(b"~") or _HEX.fullmatch(value):
        yield _decode(value)
    for encoded in _PROTOBUF_FIELD.findall(value):
        yield _decode(encoded)


def _is_readable(blob: bytes) -> bool:
    """Whether a blob is text, a picture or a protobuf. What is encrypted is none of these."""
    if _HEX.fullmatch(blob):
        blob = _decode(blob)
    with suppress(ValueError):
        blob.decode()
        return True
    with suppress(ValueError):
        list(byte_fields(blob))
        return True
    return bool(_PICTURE.match(blob))


def _keys_named_in(value: bytes) -> Iterator[str]:
    """The keys that a value may refer to. Some are of no row."""
    if _HEX.fullmatch(value):
        yield _BLOB + value.decode()
    elif not value.startswith((b"{", b"[", b"~")):
        yield from _keys_in_protobuf(value)
    for key in _WHOLE_KEY.findall(value):
        yield key.decode()
    for digest in _WHOLE_HASH.findall(value):
        yield _BLOB + digest.decode()
        yield _FILE_TEXT + digest.decode()
    for state in encoded_states(value):
        yield from _keys_in_protobuf(state)


def _decode(text: bytes) -> bytes:
    """The bytes that are spelled in hex or in base64, which may have a tilde before it. Empty if in neither."""
    if _HEX.fullmatch(text):
        return bytes.fromhex(text.decode())
    with suppress(ValueError):
        return base64.b64decode(text.removeprefix(b"~"))
    return b""


def _keys_in_protobuf(message: bytes, depth: int = 0) -> Iterator[str]:
    """The schema is not published, so any field of a hash's length may be one, and any other a message."""
    with suppress(ValueError):
        for _, value in byte_fields(message):
            if len(value) == _HASH_BYTES:
                yield _BLOB + value.hex()
            elif len(value) > _HASH_BYTES and depth < _DEEPEST_NESTING:
                yield from _keys_in_protobuf(value, depth + 1)
