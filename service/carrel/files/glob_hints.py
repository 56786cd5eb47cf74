"""Telling a caller why a glob chose no file, and which glob would have.

Models often write `pdf` for `*.pdf`, a regular expression, or the wrong case. `explain_no_match` tries such
repairs on a sample of the folder's files, and names the first one that chooses something.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from typing import NamedTuple

from carrel.errors import CarrelError, quoted
from carrel.files.folder_cache import cached_folder
from carrel.files.globs import compile_glob, plain_text
from carrel.jail import Entry
from carrel.jail.walk import walk_runs
from carrel.text.encodings import replace_surrogates

_MOST_NAMES = 10_000
_MOST_NAMES_OF_ONE_FOLDER = 2500  # so that a `node_modules` leaves room for its neighbours
_MOST_REPAIRED_CHARS = 200
_MOST_SUFFIXES = 8
_BETWEEN_GLOBS = re.compile(r"[\s,;|]+(?:(?:or|OR)\s+)?(?![^{]*\})")
_CHOICE = re.compile(r"@?[{(\[](?:\?:)?([^][{}()]*[,;| ][^][{}()]*)[})\]]")
_REGEX_SIGN = re.compile(r"\\[.dw]|^\.[*+]|\.[*+].|\$$|^\^")
_REGEX_TOKEN = re.compile(r"\\\.|(?:\.|\\[dw]|\[[^]]*\])(?:[*+]|\{[\d,]+\})|\\[dw]|.\?")
_BARE_SUFFIX = re.compile(r"\.?(\w+|\{[\w,]+\})")
_WORD = re.compile(r"\[[^]]*\]|([^\W\d_]+)")


class _FolderFiles(NamedTuple):
    """Some files of one folder."""

    prefix: str
    """The folder's path, with its `/`."""
    names: list[str]


class _Repair(NamedTuple):
    """A glob that the caller may have meant."""

    glob: str
    causes: list[str]
    """What was wrong with the caller's own."""


def explain_no_match(top: Entry, glob: str, *, recursive: bool = True) -> str:
    """A sentence that says that the glob chose no file, and which would. It is empty if the glob does choose one.

    `top` is the folder or file that the call names. Turn `recursive` off if a glob without a `/` was
    not tried in subfolders. This costs at most the caller's own walk again, and a look at 10,000 names.
    """
    given = compile_glob(glob, top.prefix)
    enter = given.reaches if given.on_paths else lambda _: recursive
    with closing(_walk_files(top, enter)) as folders:
        if any(given.select(prefix, names) for prefix, names in folders):
            return ""
    sample, is_complete = _sample(top)
    opening = f"The glob {quoted(glob)} chose no file"
    if len(glob) <= _MOST_REPAIRED_CHARS:
        for repair in _repairs(plain_text(glob), recursive):
            with suppress(CarrelError):  # a repair may not parse
                if advice := _advice(top, repair, sample, recursive):
                    return f"{opening}: {advice}"
    return f"{opening}. {_common_suffixes(sample, is_complete)}"


def _advice(top: Entry, repair: _Repair, sample: list[_FolderFiles], recursive: bool) -> str | None:
    """What to tell the caller of a repair, if it chooses a file: as it is, or in another case."""
    glob, causes = repair
    in_any_case = _chosen(top, glob, sample, recursive, str.lower)
    if not in_any_case:
        return None
    if in_any_case != _chosen(top, glob, sample, recursive):
        glob = _in_case_of(glob, in_any_case)
        causes = [*causes, "globs mind case"]
    paths = _chosen(top, glob, sample, recursive)
    if not causes or not paths:
        return None
    more = " and more" if len(paths) > 1 else ""
    return f"{', and '.join(causes)}. `{glob}` would choose {quoted(paths[0])}{more}."


def _walk_files(top: Entry, enter: Callable[[str], bool]) -> Generator[_FolderFiles, None, None]:
    def is_entered(folder: str) -> bool:
        return folder.removeprefix(top.scope.prefix).rpartition("/")[2] != ".git" and enter(folder)

    if top.kind != "directory":
        yield _FolderFiles(top.path.removesuffix(top.name), [top.name])
        return
    with closing(walk_runs(top, enter=is_entered, on_error=lambda *_: None, read=cached_folder)) as runs:
        for _, prefix, names, kinds in runs:
            yield _FolderFiles(prefix, [name for name in names if name not in kinds])


def _sample(top: Entry) -> tuple[list[_FolderFiles], bool]:
    """Files from all over the folder, and whether they are all."""
    sample = []
    names_in_all = 0
    names_by_subfolder = Counter[str]()
    depth = top.prefix.count("/")
    is_complete = True

    def take_room(folder: str, names: int) -> bool:
        """Count names of this folder against the limits. False if one is reached already."""
        nonlocal is_complete, names_in_all
        subfolder_of_top = "".join(folder.split("/")[depth : depth + 1])
        if names_in_all >= _MOST_NAMES or names_by_subfolder[subfolder_of_top] >= _MOST_NAMES_OF_ONE_FOLDER:
            is_complete = False
            return False
        names_in_all += names
        if subfolder_of_top:
            names_by_subfolder[subfolder_of_top] += names
        return True

    with closing(_walk_files(top, lambda folder: take_room(folder, 1))) as folders:
        for files in folders:
            if take_room(files.prefix, len(files.names)):
                sample.append(files)
            elif names_in_all >= _MOST_NAMES:
                break
    return sample, is_complete


def _chosen(
    top: Entry, glob: str, sample: list[_FolderFiles], recursive: bool, fold: Callable[[str], str] = str
) -> list[str]:
    """The paths in the sample that a glob chooses, when both are first put through `fold`."""
    compiled = compile_glob(fold(glob), fold(top.prefix))
    paths: list[str] = []
    for prefix, names in sample:
        if recursive or compiled.on_paths or prefix == sample[0].prefix:
            hits = set(compiled.select(fold(prefix), list(map(fold, names))))
            if hits:
                paths.extend(prefix + name for name in names if fold(name) in hits)
    return paths


def _repairs(glob: str, recursive: bool) -> Iterator[_Repair]:
    """What the writer may have meant, the likeliest first."""
    if glob.startswith("!"):
        return
    for respelled in _respellings(glob):
        yield respelled
        other, causes = respelled
        if "/" in other:
            causes = [*causes, "`*` stays in one folder, and `**/` goes into all below it"]
            yield _Repair(f"**/{other.removeprefix('**/')}", causes)
            yield _Repair(re.sub(r"/([^/]+)$", r"/**/\1", other), causes)
        elif not recursive:
            yield _Repair(f"**/{other}", [*causes, "subfolders need `**/` or recursive=true"])
    last_name = glob.strip().replace("\\", "/").rpartition("/")[2].strip("*")
    if last_name:
        if "/" in glob:
            yield _Repair(f"**/{glob.rpartition('/')[2]}", ["no such file is in that folder"])
        any_folder = "" if recursive else "**/"
        yield _Repair(f"{any_folder}*{last_name}*", ["a glob must match the whole name"])


def _respellings(glob: str) -> Iterator[_Repair]:
    """The glob itself, and then what it would be if it was written in some other syntax."""
    yield _Repair(glob, [])
    bare = glob.strip().strip("\"'`")
    if not bare:
        return
    causes = []
    if bare != glob:
        causes = ["quotes and spaces round it count as part of it"]
        yield _Repair(bare, causes)

    folder = bare.strip("/")
    yield _Repair(f"{folder}/**", [*causes, "it names a folder"])
    yield _Repair(f"**/{folder}/**", [*causes, "it names a folder"])

    if _REGEX_SIGN.search(bare):
        causes = [*causes, "it is not a regular expression"]
        bare = _from_regex(bare)
    braced = _CHOICE.sub(_in_braces, bare)
    pieces = [piece for piece in _BETWEEN_GLOBS.split(braced) if piece]
    if braced != bare or len(pieces) > 1:
        causes = [*causes, "alternatives are written `{a,b}`"]
    starred = list(map(_with_star_before_suffix, pieces))
    if starred != pieces:
        yield _Repair(_either(starred), [*causes, "a suffix needs `*.` before it"])
    if causes and pieces:
        yield _Repair(_either(pieces), causes)


def _from_regex(expression: str) -> str:
    """The nearest glob to a regular expression."""
    glob = _REGEX_TOKEN.sub(lambda token: "." if token[0] == "\\." else "*", expression.strip("^$"))
    glob = glob.replace("$", "")
    if not expression.startswith("^"):
        glob = "*" + glob
    if not expression.endswith("$"):
        glob += "*"
    return re.sub(r"\*+", "*", glob)


def _in_braces(choice: re.Match[str]) -> str:
    alternatives = re.findall(r"[^\s,;|\"']+", choice[1])
    return "{" + ",".join(alternatives) + "}"


def _with_star_before_suffix(piece: str) -> str:
    suffix = _BARE_SUFFIX.fullmatch(piece)
    return f"*.{suffix[1]}" if suffix else piece


def _either(globs: list[str]) -> str:
    return globs[0] if len(globs) == 1 else "{" + ",".join(globs) + "}"


def _in_case_of(glob: str, paths: list[str]) -> str:
    """The glob with each word spelled as these paths spell it."""
    text = plain_text("\n".join(paths))

    def respelled(token: re.Match[str]) -> str:
        word = token[1]
        if not word:  # a set of characters
            return token[0]
        spellings = sorted(set(re.findall(re.escape(word), text, re.IGNORECASE)))
        return _either(spellings or [word])

    return _WORD.sub(respelled, glob)


def _common_suffixes(sample: list[_FolderFiles], is_complete: bool) -> str:
    """A sentence on which kinds of file there are."""
    counts = Counter(os.path.splitext(name)[1] for files in sample for name in files.names)
    if not counts:
        return "There are no files here." if is_complete else "The first folders hold no files."
    named = []
    for suffix, count in counts.most_common(_MOST_SUFFIXES):
        kind = quoted("*" + replace_surrogates(suffix), 20) if suffix else "with no suffix"
        named.append(f"{count} {kind}")
    others = " and others" if len(counts) > _MOST_SUFFIXES or not is_complete else ""
    return f"Here and below are {', '.join(named)}{others}."
