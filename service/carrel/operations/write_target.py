"""Finding where a write goes: the location of a caller's path, and the file that is there already."""

from collections.abc import Iterator
from contextlib import contextmanager

from carrel.change.plan import Plan
from carrel.errors import CarrelError, quoted
from carrel.files.states import ExaminedEntry, examine
from carrel.jail import Jail, Location


@contextmanager
def write_target(jail: Jail, plan: Plan | None, path: str) -> Iterator[tuple[Location, ExaminedEntry | None]]:
    """Yield where a file is to be written, and the file that is there. Refuses a path that cannot be a file.

    Without a `plan`, the file is read from the disk.
    """
    with jail.locate_to_change(path) as location:
        if location.kind == "file":
            with plan.examine(location) if plan else examine(location) as old:
                yield location, old
        elif location.kind is not None:
            raise location.not_a_file(location.kind)
        elif path.endswith(("/", "\\")):
            raise CarrelError(
                "invalid_path",
                f"{quoted(location.path + '/')} names a folder.",
                "Add the file's name, or use create_directory.",
                for_programs=True,
            )
        else:
            location.check_new_names()
            yield location, None


def already_exists(path: str, hint: str) -> CarrelError:
    return CarrelError("already_exists", f"{quoted(path)} exists already. Nothing was changed.", hint)
