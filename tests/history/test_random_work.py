"""Sessions make random changes between undos, redos and roll-backs, and then their work is taken back.

The model is a table of facts: whether an entry exists, where it is, and each line of its text. Every change sets one
fact, and taking it back sets that fact again. `WORK_SEEDS=200` runs more seeds.
"""

import itertools
import os
import random
import re
from collections import Counter
from dataclasses import dataclass

import pytest

from carrel.history.outside_changes import unrecorded
from carrel.workspaces.access import owners_workspace
from tests.support.api import snapshot
from tests.support.history import checkpoint, last_change, roll_back, try_undo
from tests.web.visitor import Visitor, form_of, links, words

ROOT = 0
LINES = range(4)


@dataclass(eq=False)
class Deed:
    session: str | None
    entry: int
    fact: object
    """`exists`, `place`, or the number of a line."""
    before: object
    after: object

    @property
    def is_making(self):
        return (self.fact, self.after) == ("exists", True)


@dataclass
class World:
    facts: dict
    standing: set

    def copy(self):
        return World(dict(self.facts), set(self.standing))

    def exists(self, entry):
        return entry == ROOT or self.facts.get((entry, "exists"), False)

    def folders_of(self, entry):
        """None if a folder lies in itself."""
        chain = []
        while entry != ROOT:
            entry = self.facts[entry, "place"][0]
            if entry in chain:
                return None
            chain.append(entry)
        return chain

    def path(self, entry):
        chain = [entry, *self.folders_of(entry)][:-1]
        return "/".join(self.facts[each, "place"][1] for each in reversed(chain))

    def is_folder(self, entry):
        return (entry, 0) not in self.facts

    def entries(self):
        return [entry for entry, fact in self.facts if fact == "exists" and self.exists(entry)]

    def text(self, entry):
        return "".join(f"{self.facts[entry, line]}\n{entry}.{line}\n" for line in LINES)

    def files(self):
        return {
            self.path(each): self.text(each).encode() for each in self.entries() if not self.is_folder(each)
        }

    def is_possible(self):
        if any(self.folders_of(entry) is None for entry in self.entries()):
            return False
        return len({self.path(entry) for entry in self.entries()}) == len(self.entries())

    def without(self, deeds, *, accepts_deletes=False):
        """The world with these taken back, or None if later work is in the way. On the page, a delete never is."""
        deeds = [deed for deed in deeds if deed in self.standing]
        made = {deed.entry for deed in deeds if deed.is_making}
        came_and_went = {entry for entry in made if not self.exists(entry) and not self.is_folder(entry)}
        deeds = [deed for deed in deeds if deed.entry not in came_and_went]
        world = self.copy()
        world.standing -= set(deeds)
        for entry in dict.fromkeys(deed.entry for deed in deeds):
            own = [deed for deed in deeds if deed.entry == entry]
            if not world.reverse(entry, own, is_made=entry in made, accepts_deletes=accepts_deletes):
                return None
        return world if world.is_possible() else None

    def reverse(self, entry, own, *, is_made, accepts_deletes):
        was_gone = not self.exists(entry)
        moves = [deed for deed in own if deed.fact == "place"]
        is_home = bool(moves) and not was_gone and self.facts[entry, "place"] == moves[0].before
        for deed in reversed(own):
            now = self.facts[entry, deed.fact]
            if deed.fact == "place" and is_home and self.exists(entry):
                if not is_made:  # there is nothing to take back, and so they stay
                    self.standing.add(deed)
                continue
            if accepts_deletes and deed.fact != "exists" and not self.exists(entry):
                if now == deed.after and not is_made:
                    self.facts[entry, deed.fact] = deed.before
                continue
            is_blocked = deed.fact != "exists" and (
                not self.exists(entry) or now not in (deed.before, deed.after)
            )
            if deed.is_making:
                is_blocked = any(each.entry == entry and each.fact in LINES for each in self.standing)
            if not is_blocked or deed.is_making:
                self.facts[entry, deed.fact] = deed.before
            if is_blocked and not (is_made and (was_gone or deed.fact == "place")):
                return False
        return True


class Scene:
    def __init__(self, owner, http, seed):
        self.random = random.Random(seed)
        case = owner.case()["id"]
        self.colleague, *self.agents = (owner.session(case_id=case) for _ in range(4))
        self.visitor = Visitor(http)
        self.visitor.sign_in(token=owner.token)
        self.world = World({}, set())
        self.numbers = itertools.count(1)
        self.deeds, self.calls = [], []
        self.start = self.on_disk()
        self.seen = Counter()
        for is_folder in (True, True, False, False, False, False, False):
            self.create(self.colleague, is_folder=is_folder)
        self.calls.clear()
        self.first_mark = checkpoint(self.colleague)
        self.marks = []

    def on_disk(self):
        return {path: data for path, data in snapshot(self.colleague.root).items() if data is not None}

    def check(self):
        assert self.on_disk() == self.start | self.world.files()

    def some(self, *, is_folder):
        world = self.world
        reachable = [each for each in world.entries() if all(map(world.exists, world.folders_of(each)))]
        found = [each for each in reachable if world.is_folder(each) == is_folder]
        return self.random.choice(found) if found else None

    def free_place(self, *, is_folder):
        """Files often take a name that another has had."""
        folder = self.random.choice([ROOT, self.some(is_folder=True) or ROOT])
        taken = {self.world.facts[each, "place"] for each in self.world.entries()}
        name = self.random.choice("abc")
        return folder, f"n{next(self.numbers)}" if is_folder or (folder, name) in taken else name

    def did(self, agent, *facts):
        deeds = []
        for entry, fact, value in facts:
            deeds.append(Deed(agent.id, entry, fact, self.world.facts[entry, fact], value))
            self.world.facts[entry, fact] = value
        self.deeds += deeds
        self.world.standing.update(deeds)
        return deeds

    def note_call(self, deeds):
        self.calls.append((last_change(self.colleague), deeds))

    def create(self, agent, *, is_folder=False):
        entry = next(self.numbers)
        self.world.facts[entry, "place"] = self.free_place(is_folder=is_folder)
        self.world.facts[entry, "exists"] = False
        if is_folder:
            agent.call("create_directory", path=self.world.path(entry))
        else:
            self.world.facts |= {(entry, line): f"by {agent.id} {next(self.numbers)}" for line in LINES}
            agent.write(self.world.path(entry), self.world.text(entry))
        self.note_call(self.did(agent, (entry, "exists", True)))

    def edit(self, agent):
        if entry := self.some(is_folder=False):
            deeds = self.did(agent, (entry, self.random.choice(LINES), f"by {agent.id} {next(self.numbers)}"))
            agent.write(self.world.path(entry), self.world.text(entry))
            self.note_call(deeds)

    def move(self, agent):
        is_folder = self.random.random() < 0.35
        entry, place = self.some(is_folder=is_folder), self.free_place(is_folder=is_folder)
        if entry and entry not in [place[0], *self.world.folders_of(place[0])]:
            source = self.world.path(entry)
            deeds = self.did(agent, (entry, "place", place))
            agent.call("move_file", source=source, destination=self.world.path(entry))
            self.note_call(deeds)

    def delete(self, agent):
        world = self.world
        if top := self.some(is_folder=self.random.random() < 0.2):
            agent.call("delete_file", path=world.path(top), recursive=True)
            gone = [each for each in world.entries() if top in [each, *world.folders_of(each)]]
            self.note_call(self.did(agent, *((each, "exists", False) for each in gone)))

    def standing_work(self, agent):
        made = {deed.entry for deed in self.world.standing if deed.is_making}
        return [deed for deed in self.deeds if deed.session == agent.id and deed.entry in made]

    def settle(self, response, expected, what):
        """Compare an undo with the model, and now and then take that undo back."""
        assert response.json().get("code") == (None if expected else "later_changes"), response.text
        self.seen[what, bool(expected)] += 1
        before, had = self.world, self.on_disk()
        self.world = expected or before
        self.check()
        if self.on_disk() != had and self.random.random() < 0.3:
            mark = response.json().get("undo_checkpoint_id")
            if mark and self.random.random() < 0.5:
                roll_back(self.colleague, mark)
            else:
                redone = try_undo(self.colleague, last_change(self.colleague))
                assert redone.is_success, redone.text
            self.world = before
            self.seen["redo"] += 1

    def undo_one(self):
        change_id, deeds = self.random.choice(self.calls[-12:] or [(None, [])])
        # A deleted file can be asked back even after a roll-back to before it was made. The model leaves that out.
        is_lost_delete = any(
            each not in self.world.standing and not self.world.exists(each.entry)
            for each in deeds
            if each.after is False
        )
        if deeds and not is_lost_delete:
            self.settle(try_undo(self.colleague, change_id), self.world.without(deeds), "undo")

    def take_checkpoint(self):
        self.marks.append((checkpoint(self.colleague), self.world.copy()))

    def restore_checkpoint(self):
        if self.marks:
            mark, then = self.random.choice(self.marks[-3:])
            gone = {(entry, "exists"): False for entry in self.world.entries()}
            expected = World(self.world.facts | gone | then.facts, set(then.standing))
            self.settle(self.post_restore(mark), expected, "roll back")

    def post_restore(self, mark, **options):
        url = f"{self.colleague.workspace}/checkpoints/{mark}/restore"
        return self.colleague.api.request("POST", url, json=options)

    def work_page(self, agent):
        page = self.visitor.get(f"/sessions/{agent.id}/work", since=self.first_mark)
        assert page.status_code == 200, words(page)
        added = set(re.findall(r"\+ by (\w+)", words(page)))
        assert added <= {agent.id}
        return page

    def take_back_work(self):
        agent = self.random.choice(self.agents)
        work = self.standing_work(agent)
        is_in_the_way = self.world.without(work, accepts_deletes=True) is None
        question = f"/sessions/{agent.id}/take-back"
        asked = self.visitor.reads(question, session=agent.id, since=self.first_mark)
        assert ("in the way" in words(self.work_page(agent))) == is_in_the_way
        assert ("in the way" in asked) == is_in_the_way
        expected = self.world.without(work)
        self.settle(self.post_restore(self.first_mark, session_id=agent.id), expected, "work")

    def take_back_rows(self):
        """Some rows of the Work page one by one, and then the rest. That must end as taking it back whole does."""
        agent = self.random.choice(self.agents)
        if expected := self.world.without(self.standing_work(agent)):
            for _ in range(3):
                rows = [each for each in links(self.work_page(agent)) if "take-back?path" in each]
                question = self.visitor.get(address := self.random.choice(rows)) if rows else None
                if question and "in the way" not in words(question):
                    self.visitor.does(address, "take-back", **form_of(question, "take-back"))
                    self.seen["row"] += 1
            roll_back(self.colleague, self.first_mark, session_id=agent.id)
            self.world = expected
            self.check()
            page = self.work_page(agent)
            assert re.search("No work to show|Nothing of this session.s work since then still", words(page))
            assert not any("take-back" in each for each in links(page))


@pytest.mark.parametrize("seed", range(int(os.environ.get("WORK_SEEDS", "4"))))
@pytest.mark.slow
def test_a_sessions_work_is_what_still_stands_of_it(owner, http, store, seed):
    scene = Scene(owner, http, seed)
    changes = [scene.create, scene.edit, scene.edit, scene.edit, scene.move, scene.move, scene.delete]
    returns = [scene.undo_one] * 4 + [scene.take_back_work] * 2
    returns += [scene.take_back_rows, scene.take_checkpoint, scene.restore_checkpoint]
    for _ in range(70):
        if scene.random.random() < 0.6:
            scene.random.choice(changes)(scene.random.choice(scene.agents))
        else:
            scene.random.choice(returns)()
        scene.check()
    assert scene.seen["undo", True]
    assert unrecorded(owners_workspace(store, scene.colleague.session["workspace_id"])) == []
