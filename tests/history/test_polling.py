"""`/history?after=`, with which a caller who polls misses nothing, or is told that it has."""

from sqlalchemy import delete

from carrel.db.schema import changes


def poll(agent, after, **query):
    return agent.api.request("GET", f"{agent.workspace}/history", params={"after": after, **query})


def test_a_poller_gets_each_change_once_and_in_order_while_more_come(agent):
    names = [f"{number}.txt" for number in range(25)]
    agent.call("change_files", changes=[{"action": "write", "path": name, "content": "a"} for name in names])
    seen, after = [], 0
    while items := poll(agent, after, page_size=10).json()["items"]:
        seen += [item["path"] for item in items]
        after = items[-1]["id"]
        if len(seen) == 10:
            agent.call("move_file", source="0.txt", destination="moved.txt")
    assert (sorted(seen[:-1]), seen[-1]) == (sorted(names), "moved.txt")
    assert [item["action"] for item in poll(agent, 25, path="moved.txt").json()["items"]][-1] == "move"


def test_a_narrow_token_polls_only_what_it_may_read(agent):
    for path in ("secret.txt", "open/a.txt", "secret.txt"):
        agent.write(path, "a")
    assert {item["path"] for item in poll(agent.with_token(read=["open"]), 0).json()["items"]} <= {
        "open",
        "open/a.txt",
    }


def test_a_poller_is_told_when_changes_are_gone(agent, store):
    for text in "abc":
        agent.write("a.txt", text)
    with store.db.write() as connection:
        connection.execute(delete(changes).where(changes.c.id <= 2))
    for after in (0, 1, 4):
        problem = poll(agent, after).json()
        assert (problem["status"], problem["code"], problem["last_change"]) == (410, "changes_missed", 3)
    assert [item["id"] for item in poll(agent, 2).json()["items"]] == [3]
    assert poll(agent, 3).json()["items"] == []
    for refused in (poll(agent, -1), poll(agent, 1 << 70), poll(agent, 2, since=2)):
        assert refused.json()["code"] == "invalid_argument"
