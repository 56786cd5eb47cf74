"""Sessions make random changes between undos, redos and roll-backs, and then their work is taken back.

The model is a table of facts: whether a thing exists, where it is, and each line of its text. Every change sets one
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
    thing: int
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

    def exists(self, thing):
        return thing == ROOT or self.facts.get((thing, "exists"), False)

    def folders_of(self, thing):
        """None if a folder lies in itself."""
        chain = []
        while thing != ROOT:
            thing = self.facts[thing, "place"][0]
            if thing in chain:
                return None
            chain.append(thing)
        return chain

    def path(self, thing):
        chain = [thing, *self.folders_of(thing)][:-1]
        return "/".join(self.facts[each, "place"][1] for each in reversed(chain))

    def is_folder(self, thing):
        return (thing, 0) not in self.facts

    def things(self):
        return [thing for thing, fact in self.facts if fact == "exists" and self.exists(thing)]

    def text(self, thing):
        return "".join(f"{self.facts[thing, line]}\n{thing}.{line}\n" for line in LINES)

    def files(self):
        return {
            self.path(each): self.text(each).encode() for each in self.things() if not self.is_folder(each)
        }

    def is_possible(self):
        if any(self.folders_of(thing) is None for thing in self.things()):
            return False
        return len({self.path(thing) for thing in self.things()}) == len(self.things())

    def without(self, deeds):
        """The world with these taken back, or None if later work is in the way."""
        deeds = [deed for deed in deeds if deed in self.standing]
        made = {deed.thing for deed in deeds if deed.is_making}
        came_and_went = {thing for thing in made if not self.exists(thing) and not self.is_folder(thing)}
        deeds = [deed for deed in deeds if deed.thing not in came_and_went]
        world = self.copy()
        world.standing -= set(deeds)
        for thing in dict.fromkeys(deed.thing for deed in deeds):
            own = [deed for deed in deeds if deed.thing == thing]
            if not world.reverse(thing, own, is_made=thing in made):
                return None
        return world if world.is_possible() else None

    def reverse(self, thing, own, *, is_made):
        was_gone = not self.exists(thing)
        moves = [deed for deed in own if deed.fact == "place"]
        is_home = bool(moves) and not was_gone and self.facts[thing, "place"] == moves[0].before
        for deed in reversed(own):
            now = self.facts[thing, deed.fact]
            if deed.fact == "place" and is_home and self.exists(thing):
                if not is_made:  # there is nothing to take back, and so they stay
                    self.standing.add(deed)
                continue
            is_blocked = deed.fact != "exists" and (
                not self.exists(thing) or now not in (deed.before, deed.after)
            )
            if deed.is_making:
                is_blocked = any(each.thing == thing and each.fact in LINES for each in self.standing)
            if not is_blocked or deed.is_making:
                self.facts[thing, deed.fact] = deed.before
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
        reachable = [each for each in world.things() if all(map(world.exists, world.folders_of(each)))]
        found = [each for each in reachable if world.is_folder(each) == is_folder]
        return self.random.choice(found) if found else None

    def free_place(self, *, is_folder):
        """Files often take a name that another has had."""
        folder = self.random.choice([ROOT, self.some(is_folder=True) or ROOT])
        taken = {self.world.facts[each, "place"] for each in self.world.things()}
        name = self.random.choice("abc")
        return folder, f"n{next(self.numbers)}" if is_folder or (folder, name) in taken else name

    def did(self, agent, *facts):
        deeds = []
        for thing, fact, value in facts:
            deeds.append(Deed(agent.id, thing, fact, self.world.facts[thing, fact], value))
            self.world.facts[thing, fact] = value
        self.deeds += deeds
        self.world.standing.update(deeds)
        return deeds

    def note_call(self, deeds):
        self.calls.append((last_change(self.colleague), deeds))

    def create(self, agent, *, is_folder=False):
        thing = next(self.numbers)
        self.world.facts[thing, "place"] = self.free_place(is_folder=is_folder)
        self.world.facts[thing, "exists"] = False
        if is_folder:
            agent.call("create_directory", path=self.world.path(thing))
        else:
            self.world.facts |= {(thing, line): f"by {agent.id} {next(self.numbers)}" for line in LINES}
            agent.write(self.world.path(thing), self.world.text(thing))
        self.note_call(self.did(agent, (thing, "exists", True)))

    def edit(self, agent):
        if thing := self.some(is_folder=False):
            deeds = self.did(agent, (thing, self.random.choice(LINES), f"by {agent.id} {next(self.numbers)}"))
            agent.write(self.world.path(thing), self.world.text(thing))
            self.note_call(deeds)

    def move(self, agent):
        is_folder = self.random.random() < 0.35
        thing, place = self.some(is_folder=is_folder), self.free_place(is_folder=is_folder)
        if thing and thing not in [place[0], *self.world.folders_of(place[0])]:
            source = self.world.path(thing)
            deeds = self.did(agent, (thing, "place", place))
            agent.call("move_file", source=source, destination=self.world.path(thing))
            self.note_call(deeds)

    def delete(self, agent):
        world = self.world
        if top := self.some(is_folder=self.random.random() < 0.2):
            agent.call("delete_file", path=world.path(top), recursive=True)
            gone = [each for each in world.things() if top in [each, *world.folders_of(each)]]
            self.note_call(self.did(agent, *((each, "exists", False) for each in gone)))

    def standing_work(self, agent):
        made = {deed.thing for deed in self.world.standing if deed.is_making}
        return [deed for deed in self.deeds if deed.session == agent.id and deed.thing in made]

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
        # A deleted file can be asked back even after a roll-back to before it was made. The model knows no such thing.
        is_lost_delete = any(
            each not in self.world.standing and not self.world.exists(each.thing)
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
            gone = {(thing, "exists"): False for thing in self.world.things()}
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
        expected = self.world.without(self.standing_work(agent))
        assert ("in the way" in words(self.work_page(agent))) == (expected is None)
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
            assert "No work to show" in words(self.work_page(agent))


@pytest.mark.parametrize("seed", range(int(os.environ.get("WORK_SEEDS", "4"))))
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
