"""Raw writes, as of an upload: a file gets exactly the bytes that were sent.

Unlike `write.py`, this knows nothing of text, encodings or a note's header. `workspaces/transfers.py` calls it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from carrel.change.plan import Plan
from carrel.change.plan_nodes import NewContent
from carrel.files.states import ExaminedEntry, State
from carrel.jail import Jail, Location
from carrel.operations.save import allow_replacing, put_content
from carrel.operations.write_target import write_target
from carrel.results.changes import WriteResult

Precondition = Callable[[ExaminedEntry | None], None]
"""Is shown what a raw write or delete would replace, and raises to refuse."""


def check_put(jail: Jail, path: str, precondition: Precondition | None) -> int | None:
    """Refuse a raw write that would fail, before its body is read. Returns the size of what it would replace."""
    with _raw_target(jail, None, path, precondition) as (_, old):
        return old.size if old else None


def put_file(
    jail: Jail, plan: Plan, path: str, content: NewContent, state: State, precondition: Precondition | None
) -> WriteResult:
    """Plan a raw write: exact bytes, whether the file is a note or not. `state` has their digest and size."""
    with _raw_target(jail, plan, path, precondition) as (location, old):
        result = put_content(plan, location.path, old, content, state)
    if precondition is None:
        allow_replacing(plan, location.path)
    plan.complete_version(result)
    return result


@contextmanager
def _raw_target(
    jail: Jail, plan: Plan | None, path: str, precondition: Precondition | None
) -> Iterator[tuple[Location, ExaminedEntry | None]]:
    """`write_target` for an upload, which keeps its own spelling and may have a precondition."""
    with write_target(jail.verbatim(), plan, path) as (location, old):
        if old and location.respelled:  # the volume ignores case, and has no room for both
            raise location.other_spelling("already_exists")
        if precondition:
            precondition(old)
        if precondition and plan and old:
            plan.rely_on(old)
        yield location, old
