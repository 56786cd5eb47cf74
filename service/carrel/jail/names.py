"""Rules about single names: which may be made, and which spellings mean the same."""

import difflib
import os
import re

from pathvalidate import FileNameValidator, ValidationError, sanitize_filename

from carrel.disk import TEMPORARY_PREFIX
from carrel.errors import CarrelError, quoted
from carrel.text.lookalikes import plain_spelling

MAX_NAME_BYTES = 255

_SMALL_FOLDER_BYTES = 32 << 10  # about a thousand names, on most filesystems
_LONGEST_EXTENSION = 16
_MOST_NEAR_NAMES = 3
_SPACE_OR_QUOTE = re.compile("[ '\"]")
_SURROGATES = re.compile("[\ud800-\udfff]")
_portable = FileNameValidator(max_len=MAX_NAME_BYTES, fs_encoding="utf-8", platform="universal")
_MOST_NAMES_COMPARED = 2000  # difflib is slow, and a hint is not worth a long wait


def check_new_name(name: str) -> None:
    """Refuse a name that Linux, macOS or Windows could not store."""
    if _SURROGATES.search(name):
        reason = "it is not valid Unicode"
    elif name.startswith(TEMPORARY_PREFIX) or name in (".", ".."):
        reason = "it is reserved"
    else:
        try:
            _portable.validate(name)
        except ValidationError as error:
            reason = error.reason.description
        else:
            return
    raise CarrelError(
        "invalid_path",
        f"{quoted(name)} is not a portable name: {reason}.",
        f"Use {usable_name(name)!r}.",
    )


def usable_name(name: str) -> str:
    """The nearest name that `check_new_name` accepts, with its extension kept."""
    name = _SURROGATES.sub("_", name).strip().rstrip(". ")
    if name.startswith(TEMPORARY_PREFIX):
        name = name.lstrip(".")
    stem, extension = os.path.splitext(name)
    if len(extension) > _LONGEST_EXTENSION:
        stem = name
        extension = ""
    room = MAX_NAME_BYTES - len(extension.encode()) - 1  # a reserved name gains one character
    name = stem.encode()[:room].decode(errors="ignore") + extension
    return sanitize_filename(name, "_", platform="universal", fs_encoding="utf-8") or "untitled"


def lookalikes(folder: int, name: str) -> list[str]:
    """The names in the folder that differ from `name` only in Unicode form or kind of space, quote or dash."""
    # Programs fill folders with names such as `part-17.json`, and each new one must not cost a look at all.
    if name.isascii() and not _SPACE_OR_QUOTE.search(name) and os.fstat(folder).st_size > _SMALL_FOLDER_BYTES:
        return []
    wanted = plain_spelling(name)
    others = (other for other in os.listdir(folder) if other == wanted or not other.isascii())
    return sorted(
        other
        for other in others
        if plain_spelling(other) == wanted and not other.startswith(TEMPORARY_PREFIX)
    )


def near_names(names: list[str], name: str) -> list[str]:
    """The names that the caller may have meant: those that differ only in case or, without any, similar ones."""
    wanted = plain_spelling(name).casefold()
    folded = [plain_spelling(other).casefold() for other in names]
    in_other_case = [other for other, key in zip(names, folded, strict=True) if key == wanted]
    if in_other_case:
        return in_other_case[:_MOST_NEAR_NAMES]
    similar = difflib.get_close_matches(wanted, folded[:_MOST_NAMES_COMPARED], n=_MOST_NEAR_NAMES)
    return [names[folded.index(key)] for key in dict.fromkeys(similar)]
