"""The source of a copy that is no file or folder of the plan. `unpack.py` and `borrow.py` make one."""

from typing import NamedTuple

from carrel.change.plan_nodes import Node
from carrel.jail import Entry
from carrel.results.files import Skipped

NO_FOLDER = -1


class CopySource(NamedTuple):
    origin: Entry
    """The source's name, path and kind. It cannot be opened."""
    nodes: dict[str, Node]
    """The copies, by the origin's path and what follows it. A folder comes before what it holds."""
    skipped: list[Skipped]
