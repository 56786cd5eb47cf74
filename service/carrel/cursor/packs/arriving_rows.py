"""The changes that packed chats make to Cursor's content table: their own rows, rewritten, and the shared rows.

Only rows whose key has the id of a packed chat are taken from the pack, and the shared rows that those refer to.
"""

from collections.abc import Iterator

from carrel.cursor.catalog import Catalog
from carrel.cursor.json_values import UUID, Object, dump_json, parse_json
from carrel.cursor.migration.rewrite import ChatRewriter
from carrel.cursor.packs.pack_file import Pack
from carrel.cursor.storage import records
from carrel.cursor.storage.conversations import Conversations
from carrel.cursor.storage.database import CONTENT, StoredRow, content_address
from carrel.cursor.storage.pending_edits import RowChange
from carrel.cursor.storage.records import BUBBLE, ORDER_CHUNK, RECORD
from carrel.cursor.storage.shared_rows import SharedRowFinder

_MESSAGE_KINDS = (RECORD, BUBBLE, ORDER_CHUNK)


class ArrivingRows:
    """The rows of one pack, for one store. With `names_workspace`, each record gets its workspace's identifier."""

    def __init__(self, catalog: Catalog, pack: Pack, names_workspace: bool) -> None:
        self._catalog = catalog
        self._database = catalog.global_db
        self._local_kinds = catalog.content.conversations.kinds
        self._packed = pack.database
        self._conversations = Conversations(pack.database)
        self._names_workspace = names_workspace
        self._shared = SharedRowFinder(pack.database)
        self._keeps_order_in_rows = ORDER_CHUNK in self._local_kinds
        self._kinds = [
            kind for kind in self._conversations.kinds if records.is_chat_kind(kind) and kind != ORDER_CHUNK
        ]
        if (
            self._keeps_order_in_rows
        ):  # after the messages that it names. The journal puts the record last of all
            self._kinds.append(ORDER_CHUNK)

    def own_changes(
        self, old_id: str, new_id: str, rewriter: ChatRewriter, naming: Object
    ) -> Iterator[RowChange]:
        """The changes to one chat's own rows. One that stays as it is counts too, so that an undo knows it."""
        # Other things than chats have keys of the same form. Only a chat that is here shows that these are not.
        is_known_chat = new_id in self._catalog.chats and bool(
            UUID.search(new_id) or new_id.startswith("task-")
        )
        planned = set()
        for own_key in records.own_keys(self._packed, self._kinds, old_id):
            key = own_key._replace(tail=rewriter.rewrite_key_tail(own_key.tail)).of(new_id)
            before = self._database.row(content_address(key))
            may_write = before is None or is_known_chat or own_key.kind in _MESSAGE_KINDS
            if key in planned or not may_write:
                continue
            planned.add(key)
            value = self._packed_row(own_key.of(old_id))["value"]
            if own_key == (RECORD, ""):
                value = self._new_record(value, old_id, {"composerId": new_id} | naming, rewriter)
            elif own_key.kind not in records.VERBATIM_KINDS:
                value = rewriter.rewrite_stored(value)
            yield RowChange(content_address(key), before, (before or {}) | {"key": key, "value": value})
        for own_key in records.own_keys(self._database, self._local_kinds, new_id):
            address = content_address(own_key.of(new_id))
            if address.key not in planned:
                row = self._database.row(address)
                yield RowChange(address, row, row)

    def _new_record(self, stored: object, old_id: str, fields: Object, rewriter: ChatRewriter) -> object:
        record = parse_json(stored)
        if not isinstance(record, dict):
            return stored
        if not self._keeps_order_in_rows:
            record = self._conversations.with_order_in_record(old_id, record)
        value = dump_json(rewriter.rewrite(record) | fields, like=stored)
        return rewriter.with_workspace_identifier(value) if self._names_workspace else value

    def note_shared_rows_of(self, packed_id: str) -> None:
        self._shared.follow_chat(self._kinds, packed_id)

    def shared_changes(self) -> Iterator[RowChange]:
        """The noted shared rows that the store lacks. One that it has is never replaced."""
        for key in self._shared.found:
            if self._database.raw(key, CONTENT) is None:
                address = content_address(key)
                yield RowChange(address, self._database.row(address), self._packed_row(key))

    def _packed_row(self, key: str) -> StoredRow:
        row = self._packed.row(content_address(key))
        assert row
        return row
