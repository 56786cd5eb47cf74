"""A user's way to a workspace's past."""

from sqlalchemy import func, select

from carrel.db.schema import contents
from tests.support.api import snapshot


def checkpoint(agent, **fields):
    return agent.api.ok("POST", f"{agent.workspace}/checkpoints", fields)["id"]


def roll_back(agent, checkpoint_id, **options):
    return agent.api.ok("POST", f"{agent.workspace}/checkpoints/{checkpoint_id}/restore", options)


def last_change(agent, path=None):
    return agent.call("file_history", path=path, limit=1)["changes"][0]["id"]


def try_undo(agent, change_id, **options):
    return agent.api.request("POST", f"{agent.workspace}/history/{change_id}/undo", json=options)


def undo(agent, change_id, **options):
    response = try_undo(agent, change_id, **options)
    assert response.status_code == 200, response.text
    return response.json()


def refused_undo(agent, change_id, **options):
    """The problem that it ends in. It must have changed nothing."""
    before, last = snapshot(agent.root), last_change(agent)
    response = try_undo(agent, change_id, **options)
    assert response.is_client_error, response.text
    assert (snapshot(agent.root), last_change(agent)) == (before, last)
    return response.json()


def stored_bytes(store):
    """Kept content, in the database and beside it."""
    sizes = func.coalesce(func.length(contents.c.data), 0) + func.coalesce(func.length(contents.c.parts), 0)
    with store.db.read() as connection:
        inline = connection.scalar(select(func.sum(sizes))) or 0
    return inline + sum(path.stat().st_size for path in store.data.history.rglob("*") if path.is_file())


def numbered(count, start=1):
    return "".join(f"line {number}\n" for number in range(start, start + count))
