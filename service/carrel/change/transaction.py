"""All of a call's steps, or none of them.

New content is staged under hidden names, and what it replaces is set aside under others, so until the
end every step can be reversed. Steps are written to the *intent* before they are taken. The database's
commit decides: whoever finds an intent that a kill left deletes its hidden names if the change was
recorded, and else reverses its steps.

A step that could be mistaken for taken while an earlier one is not, as in a swap of two files, begins a new *round*.
The intent gets a round's steps only when the rounds before it are durable.

An intent is JSON Lines. The first is the number that the call's first change will have in the history.
"""

import json
import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from carrel import disk
from carrel.change.change_log import with_ancestors
from carrel.change.put_step import NoHardLinksError, Put
from carrel.change.renamed_folders import Whereabouts
from carrel.change.steps import Append, Hidden, MakeFolder, Rename, SetAside, SetFolderMode, Step
from carrel.jail import Jail

_STEPS = {step.__name__: step for step in (Hidden, MakeFolder, SetAside, Put, Rename, SetFolderMode, Append)}
"""By their names in an intent, which a later release must still read."""

Taker = Callable[[Step, Callable[[], None]], None]
"""Is given each step, and the function that takes it."""


class Transaction:
    def __init__(self, jail: Jail, intent: str, first_change: int, *, brief: bool = False) -> None:
        """A `brief` one is usually a single atomic step. That needs no intent, which saves two syncs."""
        self.first_change = first_change
        self._jail = jail
        self._intent = intent
        self._brief = brief
        self._steps: list[Step] = []
        self._taken = 0
        self._round_starts = deque[int]()
        """The position of the first step of each round that has not begun."""
        self._displaced: set[str] = set()
        """By the steps of the last round."""
        self._fd: int | None = None
        self._ends: list[int] = []
        """Where each line of the intent ends."""
        self._steps_synced = 0
        self._killed_at_ns: int | None = None

    @classmethod
    def left_in(cls, jail: Jail, intent: str) -> "Transaction":
        """The one that an intent stands for. A line that was cut short was never acted on."""
        left = cls(jail, intent, 0)
        left._fd = os.open(intent, os.O_RDWR | os.O_APPEND)
        left._killed_at_ns = os.fstat(left._fd).st_mtime_ns
        with open(left._fd, "rb", closefd=False) as file, suppress(ValueError):
            for line in file:
                value = json.loads(line)
                if left._ends:
                    left._steps.append(_STEPS[value[0]](**value[1]))
                else:
                    left.first_change = value
                left._ends.append(file.tell())
        left._taken = len(left._steps)
        return left

    @property
    def has_begun(self) -> bool:
        return self._taken > 0

    def write_intent(self) -> None:
        """From now on, a kill leaves the steps to the next caller."""
        if self._fd is None:
            self._fd = os.open(self._intent, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_EXCL, 0o600)
        written = max(len(self._ends) - 1, 0)
        unwritten = [step.as_json() for step in self._steps[written : self._end_of_round]]
        values = unwritten if self._ends else [self.first_change, *unwritten]
        lines = [json.dumps(value).encode() + b"\n" for value in values]
        disk.write_all(self._fd, b"".join(lines))
        for line in lines:
            self._ends.append(len(line) + (self._ends[-1] if self._ends else 0))

    def need_intent(self) -> None:
        """So does a power cut."""
        self._brief = False
        self.write_intent()

    def hidden_in(self, folder: str) -> str:
        """A new hidden name. Whatever has it at the end is deleted."""
        name = disk.temporary_name()
        hidden = name if folder in ("", ".") else f"{folder}/{name}"
        self.adopt_hidden(hidden)
        return hidden

    def adopt_hidden(self, hidden: str) -> None:
        self._steps.append(Hidden(hidden))
        if not self._brief or self._fd is not None:
            self.write_intent()

    def add(self, step: Step) -> None:
        """It is taken by the next `publish`."""
        step.check(self._jail.scope)
        if any(self._displaced.intersection(with_ancestors(path)) for path in step.telltales()):
            self._round_starts.append(len(self._steps))
            self._displaced.clear()
        self._displaced.update(step.displaced())
        self._steps.append(step)

    def set_aside(self, path: str) -> str:
        """Returns its hidden name."""
        hidden = self.hidden_in(os.path.dirname(path))
        self.add(SetAside(path, hidden))
        return hidden

    def prepare(self) -> None:
        """Make the intent of this round's steps durable, if they need one."""
        waiting = self._waiting_steps()
        is_one_step = self._brief and not self._taken and len(waiting) == 1 and not self._round_starts
        if waiting and not is_one_step and self._steps_synced < self._end_of_round:
            self._sync_intent()
        elif self._fd is not None:
            self.write_intent()

    def publish(self, taker: Taker = lambda step, take: take()) -> None:
        """Take the steps so far, durably."""
        self._publish_round(taker)
        while self._round_starts:
            self._round_starts.popleft()
            self._publish_round(taker)

    def finish(self) -> None:
        """The change is recorded: delete what was set aside, wherever later steps took it."""
        moves: list[Rename] = []
        for step in reversed(self._steps):
            if isinstance(step, Rename) and not step.was_staged:
                moves.append(step)
            elif isinstance(step, SetAside):
                Hidden(_after(moves, step.hidden)).reverse(self._jail, None)
            elif isinstance(step, Put):
                for hidden in step.hidden_names():
                    Hidden(hidden).reverse(self._jail, None)
        self._end()

    def roll_back(self) -> None:
        """Each step leaves the intent as it is reversed, so that this can be killed and run again."""
        whereabouts = Whereabouts(self._jail)
        reversed_steps: list[Step] = []
        while self._steps:
            step = self._steps.pop()
            if isinstance(step, Hidden) and reversed_steps:  # what comes back must not be among the deleted
                with suppress(OSError):
                    self._sync_folders(reversed_steps)
                    if self._fd is not None:
                        disk.sync(self._fd)
                reversed_steps = []
            if isinstance(step, Hidden) or len(self._steps) < self._taken:
                whereabouts.follow(step)
                step.reverse(self._jail, self._killed_at_ns)
                reversed_steps += [] if isinstance(step, Hidden) else [step]
            if self._fd is not None and len(self._steps) < len(self._ends):
                os.ftruncate(self._fd, self._ends[len(self._steps)])
        self._end()

    def leave_to_next_caller(self) -> None:
        """Whether it was recorded cannot be told yet. Even a brief one then needs its intent."""
        self._sync_intent()

    def close(self) -> None:
        """If neither `finish` nor `roll_back` came to its end, the intent stays for the next caller."""
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None

    @property
    def _end_of_round(self) -> int:
        return self._round_starts[0] if self._round_starts else len(self._steps)

    def _waiting_steps(self) -> list[Step]:
        rest_of_round = self._steps[self._taken : self._end_of_round]
        return [step for step in rest_of_round if not isinstance(step, Hidden)]

    def _publish_round(self, taker: Taker) -> None:
        self.prepare()
        waiting = self._waiting_steps()
        for position in range(self._taken, self._end_of_round):
            step = self._steps[position]
            taker(step, partial(self._take, step))
            self._taken = position + 1  # also if the taker has let it fail
        self._sync_folders(waiting)

    def _take(self, step: Step) -> None:
        try:
            try:
                step.take(self._jail)
            except NoHardLinksError:
                assert isinstance(step, Put)
                self._sync_intent()
                step.allow_a_gap()
                step.take(self._jail)
        except BaseException:
            if isinstance(step, Append | Put):  # these can be half taken
                self._taken += 1
            raise
        self._taken += 1  # at once, since the taker may yet fail

    def _end(self) -> None:
        if self._fd is not None:
            os.unlink(self._intent)

    def _sync_intent(self) -> None:
        self.need_intent()
        assert self._fd is not None
        disk.sync(self._fd)
        if not self._steps_synced:
            disk.sync_folder(os.path.dirname(self._intent))
        self._steps_synced = self._end_of_round

    def _sync_folders(self, steps: list[Step]) -> None:
        for path in dict.fromkeys(folder for step in steps for folder in step.folders()):
            # One that is gone was set aside or moved by a later step, and that step's folder is synced.
            with suppress(FileNotFoundError), self._jail.folder_at(path) as at:
                disk.sync(at.folder)


def _after(moves: list[Rename], path: str) -> str:
    """Where a path is once its folders have been moved. `moves` has the last first."""
    for move in reversed(moves):
        if path.startswith(move.source + "/"):
            path = move.path + path[len(move.source) :]
    return path
