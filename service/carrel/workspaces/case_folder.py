"""The folder of a new case: what it is named, and what it starts with."""

import itertools
import os
import re
import stat
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from carrel.datadir import bundled
from carrel.errors import CarrelError
from carrel.store import Store
from carrel.workspaces.tree_copy import copy_tree

_MAX_SLUG_CHARS = 80
_PLACEHOLDER = ".gitkeep"  # git and wheels hold no empty folder
# Letters that Unicode does not take apart into a plain letter and an accent.
_PLAIN_LETTERS = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ı": "i"}
)


def folded(text: str) -> str:
    """The text in lower case and without accents."""
    letters = unicodedata.normalize("NFKD", text).casefold().translate(_PLAIN_LETTERS)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def slug(title: str) -> str:
    """A title as part of a folder's name: `Müller v. Smith` gives `muller-v-smith`."""
    hyphenated = re.sub("[^a-z0-9]+", "-", folded(title)).strip("-")
    return hyphenated[:_MAX_SLUG_CHARS].rstrip("-") or "case"


def case_folders(title: str, ms: int) -> Iterator[str]:
    """The name for the folder of a case that is made at the time `ms`, and then those to try if it is taken."""
    return (f"{slug(title)}-{later}" for later in itertools.count(ms))


def template_dir(store: Store) -> Path:
    """The folder that a new case starts as a copy of."""
    template = store.settings.template_dir or bundled("case-folder-template")
    if not template.is_dir():
        raise CarrelError(
            "unavailable",
            "The case template is not a folder.",
            "Ask the operator to correct CARREL_TEMPLATE_DIR.",
        )
    return template


def copy_template(template: Path, target: Path) -> None:
    """Copy the template into a new case's folder, durably."""
    copy_tree(template, target, _set_template_attributes, skip_files=[_PLACEHOLDER])


def _set_template_attributes(original: Path, copy: Path) -> None:
    """A file keeps its mode, but is writable even if the template is not. Folders have the usual mode."""
    mode = original.lstat().st_mode
    if stat.S_ISREG(mode):
        os.chmod(copy, (mode & 0o777) | stat.S_IWUSR)
        os.utime(copy)  # a clone on macOS starts with the original's times
