"""Telling whether something that is about to be packed shows a Cursor sign-in token, as a command's output can."""

import base64
import re
from contextlib import suppress

from carrel.cursor.json_values import as_text, parse_json
from carrel.cursor.storage.database import CONTENT, ITEMS, StateDb
from carrel.cursor.storage.shared_rows import encoded_states

_SIGN_IN_PREFIX = "cursorAuth/"
_SHORTEST_TOKEN = 16
_JWT_CLAIMS = re.compile(rb"\.(eyJ[\w-]+)\.[\w-]")  # the part between header and signature
_ISSUER = b"authentication.cursor.sh"


class SignInTokens:
    """Knows the store's present tokens and API keys by their values, and any other token by its issuer.

    A token that Cursor has replaced can be valid for weeks, and newer builds store the present one encrypted.
    """

    def __init__(self, global_db: StateDb) -> None:
        self._values: set[bytes] = set()
        for table in (ITEMS, CONTENT):
            for key in global_db.keys(_SIGN_IN_PREFIX, table):
                raw = global_db.raw(key, table) or b""
                value = as_text(parse_json(raw)).encode() or raw
                if key.lower().endswith(("token", "key")) and len(value) >= _SHORTEST_TOKEN:
                    self._values |= {value, value.hex().encode()}

    def occur_in(self, content: bytes) -> bool:
        return self._occur_plainly_in(content) or any(map(self._occur_plainly_in, encoded_states(content)))

    def _occur_plainly_in(self, content: bytes) -> bool:
        if any(value in content for value in self._values):
            return True
        return any(map(_names_cursor_as_issuer, _JWT_CLAIMS.findall(content)))


def _names_cursor_as_issuer(claims: bytes) -> bool:
    with suppress(ValueError):
        return _ISSUER in base64.urlsafe_b64decode(claims + b"==")
    return False
