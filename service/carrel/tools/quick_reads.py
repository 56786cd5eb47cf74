"""A shortcut for `read_file`: a small text file is read on the event loop, since the hop to a thread costs more.

`QuickReads.read` gives what the tool would give, or None, and then REST or MCP calls the tool as usual. It never
waits: the file must be in the kernel's memory, and the database a local file whose pages for this caller were
used a moment ago. The benchmark's group `shortcuts` shows what it gains.
"""

import time
from contextlib import suppress
from typing import Any

from carrel import audit, documents
from carrel.change.recovery import intent_path
from carrel.errors import CarrelError
from carrel.files.read_lines import ReadRequest, read_plain_text
from carrel.jail import WHOLE, page_cache_reads, path_syntax
from carrel.results.files import ReadResult
from carrel.store import Store
from carrel.text.encodings import is_clean_utf8
from carrel.tools.read_tool import READ_FILE
from carrel.workspaces.access import Credential, Workspace, reach_session_at_once
from carrel.workspaces.loans import find_reference, references_of

_FRESH_SECONDS = 30
_MOST_CALLERS = 10_000
_QUICK_ARGUMENTS = frozenset(("path", "offset", "limit"))


class QuickReads:
    """Reads small files without a thread, for the callers that made an ordinary read in the last half minute."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._fresh_until: dict[tuple[Credential, str | None], float] = {}
        self._lent_roots: dict[str, set[str]] = {}
        """For each workspace, the roots of those that it refers to and in which a read can be quick."""

    def note_read(self, credential: Credential, workspace: Workspace) -> None:
        """Let this caller's next reads be quick, if they can be. Call it in a thread, just after checking access."""
        db = self._store.db
        key = (credential, workspace.session_id)
        if not db.is_sqlite or workspace.caller.scope is not WHOLE or self._is_fresh(key):
            return
        with suppress(CarrelError, OSError):
            database_is_local = page_cache_reads.is_local(str(db.engine.url.database))
            if not database_is_local or not page_cache_reads.suits(workspace.root):
                return
            db.prepare_at_once()
            lent = self._lent_roots_that_suit(workspace)
            if len(self._fresh_until) >= _MOST_CALLERS:
                self._fresh_until.clear()
                self._lent_roots.clear()
            self._lent_roots[workspace.id] = lent
            self._fresh_until[key] = time.monotonic() + _FRESH_SECONDS

    def read(self, credential: Credential, session_id: str, given: Any, room: int) -> ReadResult | None:
        """The result of `read_file` with at most `room` characters of content, or None if the tool must be called.

        Every refusal is left to the tool.
        """
        if not (self._is_fresh((credential, session_id)) and isinstance(given, dict)):
            return None
        try:
            values = READ_FILE.parse(given)
            if any(value not in (None, "") for name, value in given.items() if name not in _QUICK_ARGUMENTS):
                return None
            workspace = reach_session_at_once(self._store, credential, session_id)
            data = self._plain_text(workspace, values["path"])
        except CarrelError:
            return None
        if data is None:
            return None
        audit.note_read(values["path"])
        request = ReadRequest(values["offset"], values["limit"])
        return read_plain_text(values["path"], data, request, room, self._store.settings.encodings)

    def _is_fresh(self, key: tuple[Credential, str | None]) -> bool:
        return time.monotonic() < self._fresh_until.get(key, 0)

    def _plain_text(self, workspace: Workspace, path: str) -> bytes | None:
        """The file's bytes, if it is plain UTF-8 text that can be had without waiting."""
        path_syntax.check_text(path, self._store.settings)
        path_syntax.check_depth(path.count("/") + 1, self._store.settings)
        if workspace.caller.scope is not WHOLE or documents.has_suffix(path):
            return None
        if name := path_syntax.reference_name(path):
            return self._lent_text(workspace, name, path)
        return self._text_in(workspace.id, workspace.root, path)

    def _lent_text(self, workspace: Workspace, name: str, path: str) -> bytes | None:
        """The same in a reference, if the workspace is known to have no file that the path could also mean."""
        first_name, _, _ = path.partition("/")
        if not page_cache_reads.is_known_absent(f"{workspace.root}/{first_name}"):
            return None
        reference = find_reference(self._store, workspace.id, name, at_once=True)
        if reference is None or reference.loan is None:
            return None
        loan = reference.loan
        root = self._store.root_of(loan.folder)
        if root not in self._lent_roots.get(workspace.id, ()):
            return None
        audit.note_reference(name, loan.workspace_id, loan.path)
        inner = path.removeprefix(f"{name}:")
        return self._text_in(loan.workspace_id, root, WHOLE.prefix_of(loan.path) + inner)

    def _text_in(self, workspace_id: str, root: str, path: str) -> bytes | None:
        intent = intent_path(self._store, workspace_id)
        if not page_cache_reads.is_known_absent(intent):  # a change may be half made
            return None
        data = page_cache_reads.read(root, path)
        return data if data is not None and is_clean_utf8(data) else None

    def _lent_roots_that_suit(self, workspace: Workspace) -> set[str]:
        loans = [reference.loan for reference in references_of(self._store, workspace.id)]
        roots = {self._store.root_of(loan.folder) for loan in loans if loan}
        return set(filter(page_cache_reads.suits, roots))
