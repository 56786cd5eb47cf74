"""All of a call's steps, or none of them.

New content is staged under hidden names, and what it replaces is set aside under others, so until the
end every step can be reversed. Steps are written to the *intent* before they are taken. The database's
commit decides: whoever finds an intent that a kill left deletes its hidden names if the change was
recorded, and else reverses its steps.

An intent is JSON Lines. The first is the number that the call's first change will have in the history.
"""

import json
import os
from contextlib import suppress

from carrel import disk
from carrel.change.steps import STEPS, Append, Hidden, Rename, SetAside, Step
from carrel.jail import Jail


class Transaction:
    def __init__(self, jail: Jail, intent: str, first_change: int, *, brief: bool = False) -> None:
        """A `brief` one is usually a single atomic step. That needs no intent, which saves two syncs."""
        self.first_change = first_change
        self._jail = jail
        self._intent = intent
        self._brief = brief
        self._steps: list[Step] = []
        self._taken = 0
        self._fd: int | None = None
        self._ends: list[int] = []
        """Where each line of the intent ends."""
        self._intent_is_durable = False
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
                    left._steps.append(STEPS[value[0]](**value[1]))
                else:
                    left.first_change = value
                left._ends.append(file.tell())
        left._taken = len(left._steps)
        return left

    @property
    def has_begun(self) -> bool:
        return self._taken > 0

    def made(self, path: str) -> bool:
        """Whether the steps so far brought what is at the path, alone or in a new folder."""
        for step in reversed(self._steps):
            if isinstance(step, Rename) and f"{path}/".startswith(f"{step.path}/"):
                if step.was_staged:
                    return True
                path = step.source + path[len(step.path) :]
        return False

    def need_intent(self) -> None:
        self._brief = False
        self._write_intent()

    def hidden_beside(self, path: str) -> str:
        hidden = os.path.join(os.path.dirname(path), disk.temporary_name())
        self._steps.append(Hidden(hidden))
        if not self._brief:
            self._write_intent()
        return hidden

    def add(self, step: Step) -> None:
        """It is taken by the next `publish`."""
        step.check(self._jail.scope)
        self._steps.append(step)

    def set_aside(self, path: str, *, stays: bool = False) -> str:
        """Returns its hidden name."""
        hidden = self.hidden_beside(path)
        self.add(SetAside(path, hidden, stays))
        return hidden

    def publish(self) -> None:
        """Take the steps so far, durably."""
        steps = [step for step in self._steps[self._taken :] if not isinstance(step, Hidden)]
        if not steps:
            return
        if not self._brief or self._taken or sum(not isinstance(step, SetAside) for step in steps) > 1:
            self._sync_intent()
        for step in self._steps[self._taken :]:
            self._take(step)
            self._taken += 1
        self._sync_folders(steps)

    def finish(self) -> None:
        """The change is recorded: delete what was set aside, wherever later steps took it."""
        moves: list[Rename] = []
        for step in reversed(self._steps):
            if isinstance(step, Rename) and not step.was_staged:
                moves.insert(0, step)
            elif isinstance(step, SetAside):
                path = step.hidden
                for move in moves:
                    if path.startswith(move.source + "/"):
                        path = move.path + path[len(move.source) :]
                Hidden(path).reverse(self._jail, None)
        self._end()

    def roll_back(self) -> None:
        """Each step leaves the intent as it is reversed, so that this can be killed and run again."""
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

    def _take(self, step: Step) -> None:
        try:
            step.take(self._jail)
        except OSError:
            if not (isinstance(step, SetAside) and step.stays):
                self._taken += isinstance(step, Append)  # the only step that can be half taken
                raise
            # This filesystem, or this file's owner, allows no hard link. The name is then empty for a moment.
            step.stays = False
            self._sync_intent()
            step.take(self._jail)

    def _end(self) -> None:
        if self._fd is not None:
            os.unlink(self._intent)

    def _write_intent(self) -> None:
        if self._fd is None:
            self._fd = os.open(self._intent, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_EXCL, 0o600)
        values = [[type(step).__name__, vars(step)] for step in self._steps[max(len(self._ends) - 1, 0) :]]
        for value in values if self._ends else [self.first_change, *values]:
            line = json.dumps(value).encode() + b"\n"
            disk.write_all(self._fd, line)
            self._ends.append(len(line) + (self._ends[-1] if self._ends else 0))

    def _sync_intent(self) -> None:
        self.need_intent()
        assert self._fd is not None
        disk.sync(self._fd)
        if not self._intent_is_durable:
            disk.sync_folder(os.path.dirname(self._intent))
            self._intent_is_durable = True

    def _sync_folders(self, steps: list[Step]) -> None:
        for path in dict.fromkeys(folder for step in steps for folder in step.folders()):
            # One that is gone was set aside or moved by a later step, and that step's folder is synced.
            with suppress(FileNotFoundError), self._jail.folder_at(path) as at:
                disk.sync(at.folder)
