"""Bringing a case database's users, cases, conversations and messages into Carrel."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from sqlalchemy import select

from carrel.accounts.tokens import Caller
from carrel.accounts.users import ADMIN, User, ensure_user, find_user
from carrel.cases.cases import create_case
from carrel.cases.sessions import create_session, find_session
from carrel.db.schema import cases, users, workspaces
from carrel.db.stored_values import MAX_LABEL_CHARS
from carrel.errors import CarrelError, from_os_error, quoted
from carrel.legacy.admin_answers import Answers
from carrel.legacy.cases import conversations
from carrel.legacy.cases.conversations import CONVERSATIONS, MESSAGES, Record, records
from carrel.legacy.cases.folders import Adoptable
from carrel.legacy.cases.schema import CASES, PATH
from carrel.legacy.cases.source_owners import Holdings
from carrel.legacy.namesakes import ask_about_namesakes, is_in_doubt
from carrel.legacy.owners import Owners
from carrel.legacy.reports import CasesReport, Progress
from carrel.legacy.sessions import create_lone_session, is_registered
from carrel.legacy.source.column_mapping import NAMES, ColumnPath, first_named
from carrel.legacy.source.database import SourceDb
from carrel.legacy.source.source_users import People
from carrel.legacy.source.values import bytes_of, id_of, label_of, milliseconds_of, text_of
from carrel.store import Store
from carrel.workspaces.access import reach_session
from carrel.workspaces.new_workspace import case_folders

_KNOWN = select(
    cases.c.created_at, workspaces.c.folder, workspaces.c.deleted_at, *users.c["id", "name", "is_admin"]
).select_from(cases.join(workspaces).join(users))


class _Case(NamedTuple):
    legacy_user: str
    owner: User | None
    """None in a dry run, for a user who is not there yet."""
    folder: str


class _Session(NamedTuple):
    id: str | None
    owner: User | None
    updated_at: int | None


class Importer:
    """Each step skips what Carrel has already, so a run that was stopped is finished by the next."""

    def __init__(self, store: Store, source: SourceDb, answers: Answers, report: CasesReport) -> None:
        self.store, self.source, self.report = store, source, report
        self.link = conversations.case_column(source)
        user_column = first_named(source.columns(CASES), NAMES["user"])
        self.people = People(source, CASES, ColumnPath(user_column) if user_column else None)
        self.owners = Owners(store, source.identity, [self.people], answers, report.warn)
        self.default_owner = answers.owner
        self.holdings = Holdings(store, source, self.people, self.link)
        self.adoptable = Adoptable(store, source.file.parent)
        self.cases: dict[str, _Case] = {}
        self.left_out: set[str] = set()
        """The cases that failed or lie in the trash. Their conversations wait."""
        self.sessions: dict[str, _Session | None] = {}
        """None for a conversation that failed or waits."""
        self.old_folders: set[str] = set()

    def ask_about_owners(self) -> None:
        """Raise a question if a case or a conversation might go to the wrong user."""
        if self.default_owner is None:
            self.holdings.ask_about_ownerless()
        ask_about_namesakes(self.store, self.owners, self.holdings.receivers, self.holdings.is_shown_to_be)

    def run(self, progress: Progress) -> dict[str, str]:
        """Returns each case's folder."""
        present = [table for table in (CASES, CONVERSATIONS, MESSAGES) if table.name in self.source.tables()]
        total = sum(self.source.run(f"SELECT count(*) FROM {table}").scalar_one() for table in present)
        steps = itertools.count(1)

        def counted(rows: Iterator[Record]) -> Iterator[Record]:
            for row in rows:
                yield row
                progress(next(steps), total)

        for person in self.people.everyone:
            if is_in_doubt(self.store, self.owners, person, self.holdings.is_shown_to_be):
                continue  # they get nothing, so who they are stays open until they do
            self.report.users += self.owners.is_new(self.owners.name(person))
            self._user(person.id)
        for row in counted(records(self.source, CASES)):
            self.left_out.add(id_of(row["id"]))
            with self._failing(id_of(row["id"])):
                self._case(id_of(row["id"]), row)
        for row in counted(records(self.source, CONVERSATIONS)):
            with self._failing(id_of(row["id"])):
                self._conversation(id_of(row["id"]), row)
        every = counted(records(self.source, MESSAGES, "conversation_id"))
        for conversation_id, rows in itertools.groupby(every, lambda row: id_of(row.get("conversation_id"))):
            with self._failing(conversation_id):
                self._messages(conversation_id, rows)
        self.report.old_folders = sorted(self.old_folders - {case.folder for case in self.cases.values()})
        return {case_id: case.folder for case_id, case in self.cases.items()}

    def _user(self, legacy_id: str) -> User | None:
        person = self.people[legacy_id]
        name = self.owners.name(person) if legacy_id else self.default_owner or ADMIN
        if self.report.dry_run:
            return find_user(self.store, name)
        return self.owners.user(person) if legacy_id else ensure_user(self.store, name)

    def _case(self, case_id: str, row: Record) -> None:
        if not case_id or "/" in case_id or not case_id.isprintable():
            raise CarrelError("migration_failed", "The case's id cannot be part of a URL.", "Change it.")
        created_at, user_id = milliseconds_of(row["created_at"]) or 0, id_of(row["user_id"])
        with self.store.db.read() as connection:
            known = connection.execute(_KNOWN.where(cases.c.id == case_id)).first()
        if known is None:
            owner = self._user(user_id)
            self.cases[case_id] = _Case(user_id, owner, self._new_case(case_id, owner, created_at, row))
        elif known.created_at == created_at:
            owner = User(known.id, known.name, known.is_admin)
            self.cases[case_id] = _Case(user_id, owner, self.store.root_of(known.folder))
            person = self.people[user_id]
            if self.owners.is_answered(person) and self.owners.name(person) != owner.name:
                self.report.warn(case_id, f"It is in Carrel already, and stays with {quoted(owner.name)}.")
        else:
            raise CarrelError(
                "already_exists", "Carrel has another case with this id.", "Use another data directory."
            )
        if known is None or known.deleted_at is None:
            self.left_out.remove(case_id)

    def _new_case(self, case_id: str, owner: User | None, created_at: int, row: Record) -> str:
        title, stored = label_of(row["title"]) or "Untitled case", os.fsdecode(bytes_of(row.get(PATH)))
        if len(text_of(row["title"])) > MAX_LABEL_CHARS:
            self.report.warn(
                case_id, f"Carrel takes only the first {MAX_LABEL_CHARS} characters of its title."
            )
        usual = self.store.data.workspaces / next(case_folders(title, created_at))
        adopt = None
        if stored.strip():
            adopt = self.adoptable.claim(stored)
            self.report.adopted += 1
        elif usual.is_dir() and not is_registered(self.store, usual):
            adopt = usual  # a killed run made the folder, whole, and not its row
        folder = str(adopt or usual)
        if owner and not self.report.dry_run:
            times: dict[str, Any] = {
                "created_at": created_at,
                "updated_at": milliseconds_of(row.get("updated_at")),
            }
            number = label_of(row.get("case_number"))
            case = create_case(self.store, owner, title, number, case_id=case_id, adopt=adopt, **times)
            folder = case["workspace_path"]
        self.report.cases += 1
        return folder

    def _conversation(self, conversation_id: str, row: Record) -> None:
        self.sessions[conversation_id] = None
        if folder := conversations.old_folder(row):
            self.old_folders.add(folder)
        case_id, user_id = id_of(row[self.link]), id_of(row.get("user_id"))
        if case_id in self.left_out:
            return
        case = self.cases.get(case_id)
        owner = case.owner if case else self._user(user_id)
        session = find_session(self.store, owner, conversation_id) if owner else None
        if session is None:
            if case_id and not case:
                self.report.warn(conversation_id, "Its case is gone, so it needs a workspace of its own.")
            elif case and user_id and user_id != case.legacy_user:
                self.report.warn(
                    conversation_id, "It is in another user's case, and a case's sessions are for its owner."
                )
            fields = conversations.session_fields(row)
            if owner and not self.report.dry_run and case:
                session, _ = create_session(
                    self.store, owner, case_id=case_id, external_id=conversation_id, **fields
                )
            elif owner and not self.report.dry_run:
                session = create_lone_session(self.store, owner, conversation_id, **fields)
            self.report.sessions += 1
        elif case and session["case_id"] != case_id:
            raise CarrelError(
                "already_exists",
                f"Its id is the `external_id` of {session['id']}, which is not in its case.",
                "Delete that session (it goes to the trash), and run again.",
            )
        updated_at = milliseconds_of(row.get("updated_at"))
        self.sessions[conversation_id] = _Session(session["id"] if session else None, owner, updated_at)

    def _messages(self, conversation_id: str, rows: Iterator[Record]) -> None:
        if conversation_id not in self.sessions:
            self.report.warn(
                conversation_id, "There is no such conversation, so its messages have no place in Carrel."
            )
        if (session := self.sessions.get(conversation_id)) is None:
            return
        for part in conversations.new_messages(self.store, session.id, rows):
            if session.id and session.owner and not self.report.dry_run:
                workspace = reach_session(self.store, Caller(session.owner), session.id)
                conversations.add_old_messages(workspace, part, session.updated_at)
            self.report.messages += len(part)

    @contextmanager
    def _failing(self, row_id: str) -> Iterator[None]:
        try:
            yield
        except (CarrelError, OSError) as raised:
            error = from_os_error(raised) if isinstance(raised, OSError) else raised
            if error.code == "disk_full":
                raise
            self.report.fail(row_id, f"{error.detail} {error.hint}")
