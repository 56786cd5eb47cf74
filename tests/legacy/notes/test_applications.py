"""A host application's own schema, as its framework makes it, reaches the sessions that are live in Carrel."""

import json
import subprocess
import sys
import uuid
from datetime import datetime
from pathlib import Path

import pytest
import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, Session, mapped_column

from carrel.accounts.users import list_users
from tests.support.legacy import homes, placed

CUSTOMERS = [
    ("ann", "ann@example.com", "6f1c2a9e-0b7d-4c55-9a31-2f8e5d7c4b10"),
    ("bo", "bo@example.com", "c0a8e4d2-71f3-4b6a-8d09-5e3b1a2c9f77"),
]
PRISMA = """
CREATE TABLE "User" ("id" TEXT NOT NULL PRIMARY KEY, "name" TEXT, "email" TEXT NOT NULL);
CREATE TABLE "Session" (
  "id" TEXT NOT NULL PRIMARY KEY, "sessionToken" TEXT NOT NULL, "userId" TEXT NOT NULL,
  "expires" TIMESTAMP(3) NOT NULL,
  CONSTRAINT "Session_userId_fkey" FOREIGN KEY ("userId") REFERENCES "User" ("id") ON DELETE CASCADE);
CREATE TABLE "AgentChat" (
  "id" TEXT NOT NULL PRIMARY KEY, "title" TEXT, "startedById" TEXT NOT NULL,
  CONSTRAINT "AgentChat_startedById_fkey" FOREIGN KEY ("startedById") REFERENCES "User" ("id"));
CREATE TABLE "Note" (
  "id" TEXT NOT NULL PRIMARY KEY, "originId" TEXT NOT NULL, "name" TEXT NOT NULL, "content" TEXT NOT NULL,
  "createdAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP, "deletedAt" TIMESTAMP(3),
  CONSTRAINT "Note_originId_fkey" FOREIGN KEY ("originId") REFERENCES "AgentChat" ("id") ON UPDATE CASCADE);
CREATE UNIQUE INDEX "User_email_key" ON "User"("email");
"""


class Model(DeclarativeBase):
    id = mapped_column(sa.Uuid, primary_key=True, default=uuid.uuid4)


class Customer(Model):
    __tablename__ = "customers"
    username = mapped_column(sa.String)
    email = mapped_column(sa.String)


class ChatSession(Model):
    __tablename__ = "chat_sessions"
    customer_id = mapped_column(sa.ForeignKey("customers.id"))


class Note(Model):
    __tablename__ = "notes"
    chat_session_id = mapped_column(sa.ForeignKey("chat_sessions.id"))
    title = mapped_column(sa.String)
    content = mapped_column(sa.Text)
    deleted_at = mapped_column(sa.DateTime)


def by_sqlalchemy(legacy):
    url = sa.make_url(f"sqlite:///{legacy.url}" if legacy.is_sqlite else legacy.url)
    engine = sa.create_engine(
        url if legacy.is_sqlite else url.set(drivername="postgresql+psycopg"), poolclass=sa.NullPool
    )
    Model.metadata.create_all(engine)
    with Session(engine) as database, database.begin():
        for name, email, chat in CUSTOMERS:
            customer, chat_id = Customer(id=uuid.uuid4(), username=name, email=email), uuid.UUID(chat)
            for row in (
                customer,
                ChatSession(id=chat_id, customer_id=customer.id),
                Note(chat_session_id=chat_id, title="Rent", content="old", deleted_at=datetime(2024, 5, 1)),
                Note(chat_session_id=chat_id, title="Rent", content=name),
            ):
                database.add(row)
                database.flush()


def by_django(legacy):
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": legacy.url}
    if not legacy.is_sqlite:
        with legacy.connect() as connection:
            options = connection.info.get_parameters()
        database = {"ENGINE": "django.db.backends.postgresql", "NAME": options["dbname"], "OPTIONS": options}
    script = Path(__file__).with_name("django_app.py")
    subprocess.run([sys.executable, script, json.dumps(database), json.dumps(CUSTOMERS)], check=True)


def as_prisma(legacy):
    legacy.script(PRISMA)
    deleted_at = 1_714_521_600_000 if legacy.is_sqlite else "2024-05-01"
    for name, email, chat in CUSTOMERS:
        legacy.insert("User", {"id": f"cl{name}", "name": name, "email": email})
        legacy.insert("AgentChat", {"id": chat, "startedById": f"cl{name}"})
        note = {"originId": chat, "name": "Rent"}
        legacy.insert("Note", note | {"id": f"1{name}", "content": "old", "deletedAt": deleted_at})
        legacy.insert("Note", note | {"id": f"2{name}", "content": name})


@pytest.mark.slow
@pytest.mark.parametrize("make", [by_sqlalchemy, by_django, as_prisma])
def test_notes_reach_the_live_sessions_with_no_map(on_either, make, migrate, store, user):
    legacy = on_either("SELECT 1")
    make(legacy)
    (ann, _, anns_chat), (_, bo, bos_chat) = CUSTOMERS  # Carrel knows one by name, the other by email
    live = {"ann": user(ann).session(external_id=anns_chat), "bo": user(bo).session(external_id=bos_chat)}
    before = homes(store), list_users(store)

    report = migrate(legacy)

    assert (report.verified, report.deleted, report.orphaned, report.warnings) == (4, 2, 0, [])
    assert ((homes(store), list_users(store)), report.users_created, len(placed(store))) == (before, [], 4)
    for name, agent in live.items():
        assert agent.read("Notes/Rent.md") == f"_Description: Rent_\n\n{name}"
        assert agent.read("Deleted notes/Rent.md") == "_Description: Rent_\n\nold"
    assert migrate(legacy).unchanged == 4
    assert migrate(legacy, decommission=True).decommissioned
    after = migrate(legacy, verify=True)
    assert (after.verified, after.deleted, after.orphaned, migrate(legacy, restore=True).restored) == (
        4,
        2,
        0,
        4,
    )
