"""The transaction, which takes all of a call's steps on disk or none of them, even if the process is killed.

New content is staged under hidden names, and what it replaces is set aside under others, so until the end every
step can be reversed. Before steps are taken they are written to a file, the *intent*. The database's commit then
decides: `finish` deletes the hidden names of a change that was recorded, and `roll_back` reverses any other.

An intent is JSON Lines. The first line is the id that the call's first change will have in the history, and each
further line is a step. This one deletes a file:

    42
    ["Hidden", {"path": ".carrel-tmp-1f2e"}]
    ["SetAside", {"path": "a.txt", "hidden": ".carrel-tmp-1f2e", "stays": false}]

After a kill, only the disk shows which steps were taken. A step that could be mistaken for taken while an earlier
one is not, as in a swap of two files, therefore begins a new *round*. The intent gets a round's steps only when
the rounds before it are durable.
"""

import json
import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from carrel import disk
from carrel.change.paths import with_ancestors
from carrel.change.put_step import NoHardLinksError, Put
from carrel.change.renamed_folders import HiddenNameFinder
from carrel.change.steps import (
    Append,
    Hidden,
    MakeFolder,
    Rename,
    SetAside,
    SetFolderMode,
    Step,
    delete_hidden,
)
from carrel.jail import Jail

_STEP_CLASSES = {
    step.__name__: step for step in (Hidden, MakeFolder, SetAside, Put, Rename, SetFolderMode, Append)
}
"""The steps by their names in an intent, which a later release must still read."""

StepRunner = Callable[[Step, Callable[[], None]], None]
"""Wraps the taking of a step. It is given the step, and the function to call that takes it."""


class Transaction:
    """One call's steps. `add` them, `publish` them, and end with `finish` or `roll_back`."""

    def __init__(self, jail: Jail, intent: str, first_change: int, *, may_skip_intent: bool = False) -> None:
        """`intent` is the intent's path.

        With `may_skip_intent`, a transaction that turns out to be a single atomic step writes none, which saves
        two syncs.
        """
        self.first_change = first_change
        self._jail = jail
        self._intent = intent
        self._may_skip_intent = may_skip_intent
        self._steps: list[Step] = []
        self._steps_taken = 0
        self._round_starts = deque[int]()
        """The position of the first step of each round that has not begun."""
        self._displaced: set[str] = set()
        """The paths that the steps of the last round displace."""
        self._intent_fd: int | None = None
        self._line_ends: list[int] = []
        """Where each line of the intent ends."""
        self._steps_synced = 0
        self._killed_at_ns: int | None = None

    @classmethod
    def from_intent(cls, jail: Jail, intent: str) -> "Transaction":
        """Load the transaction that a kill cut off. Any of its steps may have been taken."""
        transaction = cls(jail, intent, 0)
        fd = os.open(intent, os.O_RDWR | os.O_APPEND)
        transaction._intent_fd = fd
        transaction._killed_at_ns = os.fstat(fd).st_mtime_ns
        # A line that was cut short raises ValueError. Its step was never taken.
        with open(fd, "rb", closefd=False) as file, suppress(ValueError):
            for line in file:
                value = json.loads(line)
                if transaction._line_ends:
                    class_name, fields = value
                    transaction._steps.append(_STEP_CLASSES[class_name](**fields))
                else:
                    transaction.first_change = value
                transaction._line_ends.append(file.tell())
        transaction._steps_taken = len(transaction._steps)
        return transaction

    @property
    def has_begun(self) -> bool:
        return self._steps_taken > 0

    def write_intent(self) -> None:
        """Write this round's steps to the intent, unsynced. From now on, a kill leaves them to the next caller."""
        if self._intent_fd is None:
            self._intent_fd = os.open(self._intent, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_EXCL, 0o600)
        written = max(len(self._line_ends) - 1, 0)  # the first line is no step
        unwritten = [step.as_json() for step in self._steps[written : self._end_of_round]]
        values = unwritten if self._line_ends else [self.first_change, *unwritten]
        lines = [json.dumps(value).encode() + b"\n" for value in values]
        disk.write_all(self._intent_fd, b"".join(lines))
        end = self._line_ends[-1] if self._line_ends else 0
        for line in lines:
            end += len(line)
            self._line_ends.append(end)

    def require_durable_intent(self) -> None:
        """Write the intent, and have it synced before any step is taken, so that it outlasts a power cut too."""
        self._may_skip_intent = False
        self.write_intent()

    def hidden_in(self, folder: str) -> str:
        """Return a new hidden path in a folder. Whatever has it at the end is deleted."""
        name = disk.temporary_name()
        hidden = name if folder in ("", ".") else f"{folder}/{name}"
        self.adopt_hidden(hidden)
        return hidden

    def adopt_hidden(self, hidden: str) -> None:
        """Make a hidden path this transaction's to delete."""
        self._steps.append(Hidden(hidden))
        if not self._may_skip_intent or self._intent_fd is not None:
            self.write_intent()

    def add(self, step: Step) -> None:
        """Add a step, which the next `publish` takes. Refuses one that the caller's scope does not allow."""
        step.check(self._jail.scope)
        if any(self._displaced.intersection(with_ancestors(path)) for path in step.evidence_paths()):
            self._round_starts.append(len(self._steps))
            self._displaced.clear()
        self._displaced.update(step.displaced())
        self._steps.append(step)

    def set_aside(self, path: str) -> str:
        """Add a step that moves what is at a path to a hidden name, and return that name."""
        hidden = self.hidden_in(os.path.dirname(path))
        self.add(SetAside(path, hidden))
        return hidden

    def prepare(self) -> None:
        """Make the intent of this round's steps durable, if they need one."""
        waiting = self._waiting_steps()
        is_one_step = (
            self._may_skip_intent and not self._steps_taken and len(waiting) == 1 and not self._round_starts
        )
        if waiting and not is_one_step and self._steps_synced < self._end_of_round:
            self._sync_intent()
        elif self._intent_fd is not None:
            self.write_intent()

    def publish(self, run_step: StepRunner = lambda step, take: take()) -> None:
        """Take the steps that have been added so far, durably and round by round."""
        self._publish_round(run_step)
        while self._round_starts:
            self._round_starts.popleft()
            self._publish_round(run_step)

    def finish(self) -> None:
        """End a change that has been recorded: delete what was set aside, wherever later steps took it."""
        moves: list[Rename] = []
        for step in reversed(self._steps):
            if isinstance(step, Rename) and not step.was_staged:
                moves.append(step)
            elif isinstance(step, SetAside):
                delete_hidden(self._jail, _path_after_moves(moves, step.hidden))
            elif isinstance(step, Put):
                for hidden in step.hidden_names():
                    delete_hidden(self._jail, hidden)
        self._delete_intent()

    def roll_back(self) -> None:
        """Reverse the steps that were taken, the last first, and delete the hidden names.

        Each step is cut off the intent once it is reversed, so that this can be killed and run again.
        """
        finder = HiddenNameFinder(self._jail)
        reversed_steps: list[Step] = []
        while self._steps:
            step = self._steps.pop()
            position = len(self._steps)
            if isinstance(step, Hidden) and reversed_steps:
                # What has come back must be durably so, before its hidden name is deleted.
                with suppress(OSError):
                    self._sync_folders(reversed_steps)
                    if self._intent_fd is not None:
                        disk.sync(self._intent_fd)
                reversed_steps = []
            if isinstance(step, Hidden) or position < self._steps_taken:
                finder.follow(step)
                step.reverse(self._jail, self._killed_at_ns)
                if not isinstance(step, Hidden):
                    reversed_steps.append(step)
            if self._intent_fd is not None and position < len(self._line_ends):
                os.ftruncate(self._intent_fd, self._line_ends[position])  # where this step's line starts
        self._delete_intent()

    def leave_to_next_caller(self) -> None:
        """Make the intent durable, for a change of which it cannot be told yet whether it was recorded."""
        self._sync_intent()

    def close(self) -> None:
        """Close the intent. If neither `finish` nor `roll_back` came to its end, it stays for the next caller."""
        if self._intent_fd is not None:
            os.close(self._intent_fd)
            self._intent_fd = None

    @property
    def _end_of_round(self) -> int:
        return self._round_starts[0] if self._round_starts else len(self._steps)

    def _waiting_steps(self) -> list[Step]:
        rest_of_round = self._steps[self._steps_taken : self._end_of_round]
        return [step for step in rest_of_round if not isinstance(step, Hidden)]

    def _publish_round(self, run_step: StepRunner) -> None:
        self.prepare()
        waiting = self._waiting_steps()
        for position in range(self._steps_taken, self._end_of_round):
            step = self._steps[position]
            run_step(step, partial(self._take, step))
            self._steps_taken = position + 1  # also if `run_step` has let it fail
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
                self._steps_taken += 1
            raise
        self._steps_taken += 1  # at once, since `run_step` may yet fail

    def _delete_intent(self) -> None:
        if self._intent_fd is not None:
            os.unlink(self._intent)

    def _sync_intent(self) -> None:
        self.require_durable_intent()
        assert self._intent_fd is not None
        disk.sync(self._intent_fd)
        if not self._steps_synced:
            disk.sync_folder(os.path.dirname(self._intent))
        self._steps_synced = self._end_of_round

    def _sync_folders(self, steps: list[Step]) -> None:
        for path in dict.fromkeys(folder for step in steps for folder in step.folders()):
            # One that is gone was set aside or moved by a later step, and that step's folder is synced.
            with suppress(FileNotFoundError), self._jail.folder_at(path) as opened:
                disk.sync(opened.folder)


def _path_after_moves(moves: list[Rename], path: str) -> str:
    """Where a path is once its folders have been moved. `moves` has the last first."""
    for move in reversed(moves):
        if path.startswith(move.source + "/"):
            path = move.path + path[len(move.source) :]
    return path
