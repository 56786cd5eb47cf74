"""What each undo reversed, and where content that a row replaced had last been.

An undo of revision 0007 moved a file back and then gave it its earlier content, so its rows show the later content at
the old path. A token that may read only there must not see that. This marks where the content had been.
"""

import itertools
from operator import attrgetter
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_UNDOS_WITH_MOVES = """
    SELECT * FROM changes WHERE action = 'restore' AND (workspace_id, batch) IN (
        SELECT workspace_id, batch FROM changes WHERE action = 'restore' AND move = 'moved'
    ) ORDER BY workspace_id, id"""
_THE_ROW = "WHERE workspace_id = :workspace_id AND id = :id"


def upgrade() -> None:
    op.add_column("changes", sa.Column("reverses", sa.Text()))
    op.add_column("changes", sa.Column("old_path", sa.LargeBinary()))
    rows = op.get_bind().execute(sa.text(_UNDOS_WITH_MOVES)).all()
    for _, call in itertools.groupby(rows, attrgetter("workspace_id", "batch")):
        _mark_moved_content(list(call))


def _mark_moved_content(call: list[Any]) -> None:
    arrivals = [row for row in call if row.move == "moved" and row.source]
    for edit in call:
        if edit.move or not edit.old_digest:
            continue
        path = bytes(edit.path)
        own_moves = []
        for arrival in reversed([each for each in arrivals if each.id < edit.id]):
            destination = bytes(arrival.path)
            if path == destination:
                own_moves.append(arrival)
            if (path + b"/").startswith(destination + b"/"):
                path = bytes(arrival.source) + path[len(destination) :]
        if path != bytes(edit.path):
            _run(f"UPDATE changes SET old_path = :path {_THE_ROW}", edit, path=path)
            _give_moves_the_new_content(own_moves, edit)


def _give_moves_the_new_content(arrivals: list[Any], edit: Any) -> None:
    """`arrivals` are the file's moves, the last first. Only its first departure keeps the old content."""
    content = {"digest": edit.digest, "version": edit.version, "size": edit.size}
    for arrival in arrivals:
        _run(
            f"UPDATE changes SET digest = :digest, version = :version, size = :size {_THE_ROW}",
            arrival,
            **content,
        )
    for arrival in arrivals[:-1]:
        departure = "old_digest = :digest, old_version = :version, old_size = :size"
        _run(f"UPDATE changes SET {departure} {_THE_ROW} - 1", arrival, **content)


def _run(sql: str, row: Any, **values: Any) -> None:
    op.get_bind().execute(sa.text(sql), {"workspace_id": row.workspace_id, "id": row.id, **values})
