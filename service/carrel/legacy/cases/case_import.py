"""Importing a case database's users, cases, conversations and messages into Carrel.

`migration.py` calls `CaseImporter.ask_about_owners` and then `run`. Nothing here changes the source.
"""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sqlalchemy import select

from carrel.accounts.tokens import Caller
from carrel.accounts.users import ADMIN, User, ensure_user, find_user
from carrel.cases.cases import create_case
from carrel.cases.sessions import create_session, find_session
from carrel.db.rows import first_row
from carrel.db.schema import cases, users, workspaces
from carrel.db.stored_values import MAX_LABEL_CHARS
from carrel.errors import CarrelError, quoted
from carrel.legacy.admin_answers import AdminAnswers
from carrel.legacy.cases import conversations
from carrel.legacy.cases.conversations import CONVERSATIONS, MESSAGES, records
from carrel.legacy.cases.folders import AdoptableFolders
from carrel.legacy.cases.schema import CASES, PATH_COLUMN
from carrel.legacy.cases.source_owners import SourceOwners
from carrel.legacy.namesakes import ask_about_namesakes, is_in_doubt
from carrel.legacy.reports import CasesReport, Progress, as_carrel_error
from carrel.legacy.sessions import create_lone_session, is_registered
from carrel.legacy.source.column_mapping import USUAL_NAMES, ColumnPath, first_named
from carrel.legacy.source.database import SourceDb, SourceRecord
from carrel.legacy.source.source_users import LegacyUsers
from carrel.legacy.source.values import bytes_of, id_of, label_of, milliseconds_of, text_of
from carrel.legacy.user_matcher import UserMatcher
from carrel.results.cases import Session
from carrel.store import Store
from carrel.workspaces.access import reach_session
from carrel.workspaces.case_folder import case_folders


class _ExistingCase(NamedTuple):
    """A case that Carrel has already, with its owner."""

    created_at: int
    folder: str
    deleted_at: int | None
    owner_id: str
    owner_name: str
    is_admin: bool


_EXISTING_CASES = select(
    cases.c.created_at,
    workspaces.c.folder,
    workspaces.c.deleted_at,
    workspaces.c.owner_id,
    users.c.name.label("owner_name"),
    users.c.is_admin,
).select_from(cases.join(workspaces).join(users))


class _ImportedCase(NamedTuple):
    legacy_user: str
    owner: User | None
    """None in a dry run, for a user who is not there yet."""
    folder: str


class _ImportedSession(NamedTuple):
    id: str | None
    owner: User | None
    updated_at: int | None


class CaseImporter:
    """One import. Each step skips what Carrel has already, so a run that was stopped is finished by the next."""

    def __init__(self, store: Store, source: SourceDb, answers: AdminAnswers, report: CasesReport) -> None:
        self.store = store
        self.source = source
        self.report = report
        self.case_column = conversations.case_column(source)
        user_column = first_named(source.columns(CASES), USUAL_NAMES["user"])
        self.people = LegacyUsers(source, CASES, ColumnPath(user_column) if user_column else None)
        self.matcher = UserMatcher(store, source.identity, [self.people], answers, report.warn)
        self.default_owner = answers.owner
        self.source_owners = SourceOwners(store, source, self.people, self.case_column)
        self.adoptable = AdoptableFolders(store, source.file.parent)
        self.cases: dict[str, _ImportedCase] = {}
        self.left_out: set[str] = set()
        """The cases that failed or lie in the trash. Their conversations wait."""
        self.sessions: dict[str, _ImportedSession | None] = {}
        """None for a conversation that failed or waits."""
        self.old_folders: set[str] = set()

    def ask_about_owners(self) -> None:
        """Raise a question if a case or a conversation might go to the wrong user."""
        if self.default_owner is None:
            self.source_owners.ask_about_ownerless()
        ask_about_namesakes(
            self.store, self.matcher, self.source_owners.receivers, self.source_owners.is_shown_to_be
        )

    def run(self, progress: Progress) -> dict[str, str]:
        """Import everything, and return each case's folder by the case's id."""
        present = [table for table in (CASES, CONVERSATIONS, MESSAGES) if table.name in self.source.tables()]
        total = sum(self.source.run(f"SELECT count(*) FROM {table}").scalar_one() for table in present)
        rows_done = itertools.count(1)

        def with_progress(rows: Iterator[SourceRecord]) -> Iterator[SourceRecord]:
            for row in rows:
                yield row
                progress(next(rows_done), total)

        self._import_users()
        for row in with_progress(records(self.source, CASES)):
            case_id = id_of(row["id"])
            self.left_out.add(case_id)  # until it has succeeded
            with self._reporting_failure(case_id):
                self._import_case(case_id, row)
        for row in with_progress(records(self.source, CONVERSATIONS)):
            conversation_id = id_of(row["id"])
            with self._reporting_failure(conversation_id):
                self._import_conversation(conversation_id, row)
        messages = with_progress(records(self.source, MESSAGES, "conversation_id"))
        by_conversation = itertools.groupby(messages, lambda row: id_of(row.get("conversation_id")))
        for conversation_id, rows in by_conversation:
            with self._reporting_failure(conversation_id):
                self._import_messages(conversation_id, rows)
        folders = {case_id: case.folder for case_id, case in self.cases.items()}
        self.report.old_folders = sorted(self.old_folders - set(folders.values()))
        return folders

    def _import_users(self) -> None:
        for person in self.people.everyone:
            if is_in_doubt(self.store, self.matcher, person, self.source_owners.is_shown_to_be):
                continue  # they get nothing, so who they are stays open until they do
            if self.matcher.is_new(self.matcher.name(person)):
                self.report.users += 1
            self._ensure_user(person.id)

    def _ensure_user(self, legacy_id: str) -> User | None:
        """The user for a legacy user's id, or the default owner for an empty one. A dry run makes no user."""
        person = self.people[legacy_id]
        name = self.matcher.name(person) if legacy_id else self.default_owner or ADMIN
        if self.report.dry_run:
            return find_user(self.store, name)
        if legacy_id:
            return self.matcher.user(person)
        return ensure_user(self.store, name)

    def _import_case(self, case_id: str, row: SourceRecord) -> None:
        if not case_id or "/" in case_id or not case_id.isprintable():
            raise CarrelError("migration_failed", "The case's id cannot be part of a URL.", "Change it.")
        created_at = milliseconds_of(row["created_at"]) or 0
        user_id = id_of(row["user_id"])
        with self.store.db.read() as connection:
            existing = first_row(
                _ExistingCase, connection.execute(_EXISTING_CASES.where(cases.c.id == case_id))
            )
        if existing is None:
            owner = self._ensure_user(user_id)
            folder = self._create_case(case_id, owner, created_at, row)
        elif existing.created_at == created_at:
            owner = User(existing.owner_id, existing.owner_name, existing.is_admin)
            folder = self.store.root_of(existing.folder)
            person = self.people[user_id]
            if self.matcher.is_answered(person) and self.matcher.name(person) != owner.name:
                self.report.warn(case_id, f"It is in Carrel already, and stays with {quoted(owner.name)}.")
        else:
            raise CarrelError(
                "already_exists", "Carrel has another case with this id.", "Use another data directory."
            )
        self.cases[case_id] = _ImportedCase(user_id, owner, folder)
        if existing is None or existing.deleted_at is None:
            self.left_out.remove(case_id)

    def _create_case(self, case_id: str, owner: User | None, created_at: int, row: SourceRecord) -> str:
        """Create the case, unless this is a dry run, and return its folder."""
        title = label_of(row["title"]) or "Untitled case"
        if len(text_of(row["title"])) > MAX_LABEL_CHARS:
            self.report.warn(
                case_id, f"Carrel takes only the first {MAX_LABEL_CHARS} characters of its title."
            )
        stored_path = os.fsdecode(bytes_of(row.get(PATH_COLUMN)))
        usual_folder = self.store.data.workspaces / next(case_folders(title, created_at))
        adopt = None
        if stored_path.strip():
            adopt = self.adoptable.claim(stored_path)
            self.report.adopted += 1
        elif usual_folder.is_dir() and not is_registered(self.store, usual_folder):
            adopt = usual_folder  # a killed run made the folder, whole, and not its row
        folder = str(adopt or usual_folder)
        if owner and not self.report.dry_run:
            case = create_case(
                self.store,
                owner,
                title,
                label_of(row.get("case_number")),
                case_id=case_id,
                adopt=adopt,
                created_at=created_at,
                updated_at=milliseconds_of(row.get("updated_at")),
            )
            folder = case["workspace_path"]
        self.report.cases += 1
        return folder

    def _import_conversation(self, conversation_id: str, row: SourceRecord) -> None:
        self.sessions[conversation_id] = None  # until it has succeeded
        if folder := conversations.old_folder(row):
            self.old_folders.add(folder)
        case_id = id_of(row[self.case_column])
        if case_id in self.left_out:
            return
        case = self.cases.get(case_id)
        owner = case.owner if case else self._ensure_user(id_of(row.get("user_id")))
        session = find_session(self.store, owner, conversation_id) if owner else None
        if session is None:
            session = self._create_session(conversation_id, case_id, owner, row)
            self.report.sessions += 1
        elif case and session["case_id"] != case_id:
            raise CarrelError(
                "already_exists",
                f"Its id is the `external_id` of {session['id']}, which is not in its case.",
                "Delete that session (it goes to the trash), and run again.",
            )
        session_id = session["id"] if session else None
        self.sessions[conversation_id] = _ImportedSession(
            session_id, owner, milliseconds_of(row.get("updated_at"))
        )

    def _create_session(
        self, conversation_id: str, case_id: str, owner: User | None, row: SourceRecord
    ) -> Session | None:
        """Create a conversation's session, in its case if it has one. A dry run only gives the warnings."""
        case = self.cases.get(case_id)
        user_id = id_of(row.get("user_id"))
        if case_id and not case:
            self.report.warn(conversation_id, "Its case is gone, so it needs a workspace of its own.")
        elif case and user_id and user_id != case.legacy_user:
            self.report.warn(
                conversation_id, "It is in another user's case, and a case's sessions are for its owner."
            )
        fields = conversations.session_fields(row)
        if owner is None or self.report.dry_run:
            return None
        if case is None:
            return create_lone_session(self.store, owner, conversation_id, **fields)
        session, _ = create_session(self.store, owner, case_id=case_id, external_id=conversation_id, **fields)
        return session

    def _import_messages(self, conversation_id: str, rows: Iterator[SourceRecord]) -> None:
        if conversation_id not in self.sessions:
            self.report.warn(
                conversation_id, "There is no such conversation, so its messages have no place in Carrel."
            )
        session = self.sessions.get(conversation_id)
        if session is None:
            return
        for batch in conversations.new_messages(self.store, session.id, rows):
            if session.id and session.owner and not self.report.dry_run:
                workspace = reach_session(self.store, Caller(session.owner), session.id)
                conversations.add_old_messages(workspace, batch, session.updated_at)
            self.report.messages += len(batch)

    @contextmanager
    def _reporting_failure(self, row_id: str) -> Iterator[None]:
        """Report an error in the block as this row's failure, and go on. Only a full disk stops the run."""
        try:
            yield
        except (CarrelError, OSError) as raised:
            error = as_carrel_error(raised)
            if error.code == "disk_full":
                raise
            self.report.fail(row_id, f"{error.detail} {error.hint}")
