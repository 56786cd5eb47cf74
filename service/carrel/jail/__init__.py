"""The only code that turns a caller's path into a file. It hands out descriptors, never server paths.

Start at `Jail.locate` in `jail.py`. It gives a `Location`, which can be opened, and `walk` goes on below one.
"""

from carrel.datadir import NOTES
from carrel.jail.entries import Entry, OpenFile, PartFile, kind_of
from carrel.jail.jail import Jail
from carrel.jail.locations import Location, WithinFileError
from carrel.jail.names import check_new_name
from carrel.jail.references import LentJail
from carrel.jail.scope import WHOLE, Scope
from carrel.jail.walk import walk
from carrel.results.files import Kind

__all__ = [
    "NOTES",
    "WHOLE",
    "Entry",
    "Jail",
    "Kind",
    "LentJail",
    "Location",
    "OpenFile",
    "PartFile",
    "Scope",
    "WithinFileError",
    "check_new_name",
    "kind_of",
    "walk",
]
