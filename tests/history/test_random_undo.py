"""Three sessions and an outside program make random changes, and random ones are taken back.

The model follows each file by its identity, and asks `git merge-file` what a text should become.
"""

import itertools
import random
from dataclasses import dataclass

import pytest

from carrel.history.outside_changes import reconcile, unrecorded
from carrel.workspaces.access import owners_workspace
from tests.support.api import snapshot
from tests.support.git import merge_file
from tests.support.history import last_change, try_undo


@dataclass(eq=False)
class ModelEntry:
    """A file or, with no text, a folder."""

    parent: "ModelEntry | None"
    name: str
    text: bytes | None
    alive: bool = True

    @property
    def path(self):
        return f"{self.parent.path}/{self.name}".lstrip("/") if self.parent else ""

    @property
    def exists(self):
        return self.alive and (self.parent is None or self.parent.exists)


class World:
    def __init__(self, chance, agents, workspace):
        self.chance = chance
        self.agents = agents
        self.workspace = workspace
        self.root = ModelEntry(None, "", None)
        self.entries = [self.root]
        self.past = []
        self.numbers = itertools.count()
        self.start = snapshot(agents[0].root)

    def expected(self):
        return self.start | {entry.path: entry.text for entry in self.entries[1:] if entry.exists}

    def some(self, folder):
        found = [entry for entry in self.entries if entry.exists and (entry.text is None) == folder]
        return self.chance.choice(found) if found else None

    def name_in(self, folder, text):
        """Files often take a name that another has had."""
        name = self.chance.choice("ab")
        return name if text and not self.holder(folder, name) else f"n{next(self.numbers)}"

    def holder(self, folder, name):
        return next(
            (each for each in self.entries if each.exists and (each.parent, each.name) == (folder, name)),
            None,
        )

    def lines(self, count):
        return [b"line %d\n" % next(self.numbers) for _ in range(count)]

    def act(self):
        agent, outside = self.chance.choice(self.agents), self.chance.random() < 0.25
        step = self.chance.choice(
            [self.create, self.create, self.edit, self.edit, self.edit, self.move, self.delete]
        )
        if reverse := step(agent, outside):
            if outside:
                reconcile(self.workspace)
            self.past.append((last_change(agent), reverse))

    def create(self, agent, outside):
        text = b"".join(self.lines(12)) if self.chance.random() < 0.7 else None
        folder = self.some(folder=True)
        entry = ModelEntry(folder, self.name_in(folder, text), text)
        self.entries.append(entry)
        if text is None:
            agent.call("create_directory", path=entry.path)
        elif outside:
            (agent.root / entry.path).write_bytes(text)
        else:
            agent.write(entry.path, text.decode())

        def reverse():
            in_use = any(other.parent is entry and other.exists for other in self.entries)
            if entry.exists and (entry.text != text or in_use):
                return False
            entry.alive = entry.alive and not entry.exists
            return True

        return reverse

    def edit(self, agent, outside):
        if (entry := self.some(folder=False)) is None:
            return None
        before, lines = entry.text, entry.text.splitlines(keepends=True)
        at = self.chance.randrange(len(lines) + 1)
        lines[at : at + self.chance.randrange(3)] = self.lines(self.chance.randint(1, 2))
        after = entry.text = b"".join(lines)
        if outside:
            (agent.root / entry.path).write_bytes(after)
        elif after.startswith(before):
            agent.write(entry.path, after[len(before) :].decode(), mode="append")
        else:
            agent.write(entry.path, after.decode())

        def reverse():
            merged = merge_file(after, entry.text, before) if entry.exists else None
            entry.text = entry.text if merged is None else merged
            return merged is not None

        return reverse

    def move(self, agent, outside):
        entry, folder = self.some(folder=self.chance.random() < 0.4), self.some(folder=True)
        if entry in (None, self.root) or f"{folder.path}/".startswith(f"{entry.path}/"):
            return None
        source = entry.path
        was = (entry.parent, entry.name)
        now = (folder, self.name_in(folder, entry.text))
        entry.parent, entry.name = now
        agent.call("move_file", source=source, destination=entry.path)

        def reverse():
            if not entry.exists or (entry.parent, entry.name) not in (was, now):
                return False
            if f"{was[0].path}/".startswith(f"{entry.path}/") or self.holder(*was) not in (None, entry):
                return False
            entry.parent, entry.name = was
            self.make_way_to(entry)
            return True

        return reverse

    def delete(self, agent, outside):
        if (top := self.some(folder=self.chance.random() < 0.3)) in (None, self.root):
            return None
        if outside and top.text is not None:
            (agent.root / top.path).unlink()
        else:
            agent.call("delete_file", path=top.path, recursive=True)
        gone = {
            each: each.text
            for each in self.entries
            if each.exists and f"{each.path}/".startswith(f"{top.path}/")
        }
        for entry in gone:
            entry.alive = False
        return lambda: self.bring_back(gone)

    def bring_back(self, gone):
        if any(entry.exists and entry.text != text for entry, text in gone.items()):
            return False
        if any(self.holder(entry.parent, entry.name) not in (None, entry) for entry in gone):
            return False
        for entry, text in gone.items():
            entry.alive, entry.text = True, text
            self.make_way_to(entry)
        return True

    def make_way_to(self, entry):
        while entry := entry.parent:
            entry.alive = True


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 6))]
)
def test_an_undo_is_refused_and_changes_nothing_or_only_that_change_is_gone(owner, store, seed):
    case = owner.case()["id"]
    agents = [owner.session(case_id=case) for _ in range(3)]
    workspace = owners_workspace(store, agents[0].session["workspace_id"])
    world = World(chance := random.Random(seed), agents, workspace)
    outcomes = []
    for _ in range(130):
        if len(world.past) < 8 or chance.random() < 0.65:
            world.act()
        else:
            change_id, reverse = world.past.pop(-chance.randint(1, min(len(world.past), 25)))
            response = try_undo(chance.choice(agents), change_id)
            outcomes.append(response.json().get("code"))
            # What another program made and then replaced or deleted was never kept.
            if not was_lost_outside(agents[0], change_id, response):
                assert outcomes[-1] == (None if reverse() else "later_changes"), response.text
        assert snapshot(agents[0].root) == world.expected()
    assert outcomes.count(None) > 10
    assert "later_changes" in outcomes
    assert unrecorded(workspace) == []


def was_lost_outside(agent, change_id, response):
    if response.is_success:
        return False
    history = agent.api.ok("GET", f"{agent.workspace}/history?page_size=1000")["items"]
    (change,) = (each for each in history if each["id"] == change_id)
    if change["user"] or not change["previous_version"]:
        return False
    made = next(each for each in reversed(history) if each["version"] == change["previous_version"])
    return made["previous_version"] is None and made["user"] is None
