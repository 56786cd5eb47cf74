"""Globs: `*`, `?`, `[a-z]`, `{a,b}`, `**` and a leading `!`, matched in linear time."""

import os
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import lru_cache

from carrel.errors import CarrelError, quoted
from carrel.files import regex
from carrel.files.folder_cache import cached_folder
from carrel.jail import Entry
from carrel.jail.walk import walk_runs
from carrel.text.encodings import replace_surrogates
from carrel.text.lookalikes import plain_spelling

_TOKEN = re.compile(
    r"(?P<folders>(?<![^/{,])\*\*+/)|(?P<deep>\*\*+)|\[(?P<set>[!^]?+\]?+(?:\[:[a-z]+:\]|[^\]])*+)\]|\\(?P<escaped>.)|.",
    re.DOTALL,
)
_RANGE = re.compile(r"\[:[a-z]+:\]|(.)(?:-(.))?", re.DOTALL)
_BACKSLASH_AS_SLASH = re.compile(r"\\(?![][{},!])")
_WILD = re.compile(r"[][*?{}\\]")
_SIMPLE = {"*": "[^/]*", "?": "[^/]", "{": "(?:"}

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

_Files = tuple[str, list[str]]
"""A folder's path with its `/`, and names of files in it."""


@dataclass(frozen=True)
class Glob:
    """A glob, bound to the folder that is listed or searched."""

    _test: Callable[[str], bool]
    _negated: bool
    on_paths: bool
    """It has a `/` or `**`. Without one it is matched against names."""
    _names_suffice: bool
    _starts: tuple[str, ...]
    """Every match starts with one of these."""
    _slashes: float
    """No match has more."""
    _leaves_out: Callable[[str], bool] | None
    """For `!name`: whether a folder, with its `/`, is or lies in a folder of that name."""

    def select(self, prefix: str, names: list[str]) -> list[str]:
        """Those of the names in the folder `prefix` (with its `/`) that match."""
        if self._leaves_out and self._leaves_out(_plain(prefix)):
            return []
        subjects = names if self._names_suffice else [prefix + name for name in names]
        if not "".join(subjects).isascii():
            subjects = list(map(_plain, subjects))
        if subjects is names and not self._negated:
            return list(filter(self._test, names))
        hits = map(self._test, subjects)
        return [name for name, hit in zip(names, hits, strict=True) if hit != self._negated]

    def reaches(self, folder: str) -> bool:
        """Whether anything in this folder could match."""
        if self._leaves_out:
            return not self._leaves_out(_plain(folder) + "/")
        if self._negated or not self.on_paths:
            return True
        folder = _plain(folder) + "/"
        return folder.count("/") <= self._slashes and any(
            folder.startswith(start) or start.startswith(folder) for start in self._starts
        )


def compile_glob(glob: str, base: str) -> Glob:
    """A glob with a `/` may start at the folder `base` or at the workspace's root, since both get written."""
    return _compile(_plain(glob), "" if base == "." else _plain(base) + "/")


def _plain(text: str) -> str:
    return plain_spelling(replace_surrogates(text))


@lru_cache(maxsize=32)
def _compile(glob: str, base: str) -> Glob:
    negated = glob.startswith("!") and len(glob) > 1
    body = _BACKSLASH_AS_SLASH.sub("/", glob[negated:])
    on_paths = "/" in body or "**" in body
    body = re.sub(r"^(?:\.?/)+", "", body)
    body += "**" if body.endswith("/") or not body else ""
    last = body.removeprefix("**/")
    names_suffice = not on_paths or (last != body and "/" not in last and "**" not in last)
    try:
        # A name such as `#1 [draft].md`, pasted as it is, finds itself too.
        expression = f"(?:{_translate(last if names_suffice else body)}|{regex.escape(body)})"
        lead = f"(?:{regex.escape(base)})?" if on_paths and base else ""
        test = regex.tester(rf"(?s:\A{lead}{expression}\z)")
        leaves_out = None
        if negated and not re.search(r"[*?]", last):
            above = f"{regex.escape(base)}(?:.*/)?" if names_suffice else lead
            leaves_out = regex.tester(rf"(?s:\A{above}{expression}/)")
    except regex.BadRegexError as error:
        raise CarrelError(
            "invalid_pattern",
            f"The glob {quoted(glob)} does not parse: {error}.",
            "Write it like `*.md`, `drafts/**/*.txt` or `*.{pdf,docx}`. `\\[` and `\\{` are plain brackets.",
        ) from None
    fixed = _WILD.split(body, maxsplit=1)[0]
    slashes = float("inf") if "**" in body else base.count("/") + body.count("/")
    return Glob(test, negated, on_paths, names_suffice, (fixed, base + fixed), slashes, leaves_out)


def _translate(glob: str) -> str:
    parts, braces = [], 0
    for token in _TOKEN.finditer(glob):
        text = token[0]
        if token["folders"]:
            parts.append("(?:.*/)?")
        elif token["deep"]:
            parts.append(".*")
        elif token["set"]:
            parts.append(_character_set(token["set"]))
        elif text == "[":
            raise regex.BadRegexError("a `[` is not closed")
        elif braces and text in ",}":
            parts.append("|" if text == "," else ")")
            braces -= text == "}"
        else:
            parts.append(_SIMPLE.get(text) or regex.escape(token["escaped"] or text))
            braces += text == "{"
    if braces:
        raise regex.BadRegexError("a `{` is not closed")
    return "".join(parts)


def _character_set(members: str) -> str:
    negated = members[0] in "!^"
    ranges = (
        "-".join(regex.escape(end) for end in found.groups() if end) or found[0]
        for found in _RANGE.finditer(members[negated:])
    )
    return f"[[{'^' * negated}{''.join(ranges)}]&&[^/]]"


def why_none(top: Entry, glob: str, *, recursive: bool = True) -> str:
    """`why_none(top, glob)`: that the glob chose no file, and which would. Empty if it does choose one.

    `top` is the folder or file that the call names. Turn `recursive` off if a glob without a `/` was
    not tried in subfolders. This costs at most the caller's own walk again, and a look at 10,000 names.
    """
    given = compile_glob(glob, top.path)
    with closing(_files(top, given.reaches if given.on_paths else lambda _: recursive)) as walked:
        if any(given.select(*run) for run in walked):
            return ""
    files, complete = _sample(top)
    said = f"The glob {quoted(glob)} chose no file"
    for other, causes in _repairs(_plain(glob), recursive) if len(glob) <= _MOST_REPAIRED_CHARS else ():
        with suppress(CarrelError):  # a repair may not parse
            alike = _chosen(top, other, files, recursive, str.lower)
            if alike and alike != _chosen(top, other, files, recursive):
                other, causes = _in_case_of(other, alike), [*causes, "globs mind case"]
            if alike and causes and (paths := _chosen(top, other, files, recursive)):
                more = " and more" if len(paths) > 1 else ""
                return f"{said}: {', and '.join(causes)}. `{other}` would choose {quoted(paths[0])}{more}."
    return f"{said}. {_suffixes(files, complete)}"


def _files(top: Entry, enter: Callable[[str], bool]) -> Generator[_Files, None, None]:
    def wanted(folder: str) -> bool:
        return folder.rpartition("/")[2] != ".git" and enter(folder)

    if top.kind != "directory":
        yield top.path.removesuffix(top.name), [top.name]
        return
    with closing(walk_runs(top, enter=wanted, on_error=lambda *_: None, read=cached_folder)) as runs:
        for _, prefix, names, kinds in runs:
            yield prefix, [name for name in names if name not in kinds]


def _sample(top: Entry) -> tuple[list[_Files], bool]:
    """Files from all over the folder, and whether they are all."""
    files: list[_Files] = []
    spent = Counter[str]()  # names seen: in all, under "", and below each folder of `top`
    depth = 0 if top.path == "." else top.path.count("/") + 1
    complete = True

    def spend(folder: str, names: int) -> bool:
        nonlocal complete
        branch = "".join(folder.split("/")[depth : depth + 1])
        if spent[""] >= _MOST_NAMES or (branch and spent[branch] >= _MOST_NAMES_OF_ONE_FOLDER):
            complete = False
            return False
        spent.update(dict.fromkeys(("", branch), names))
        return True

    with closing(_files(top, lambda folder: spend(folder, 1))) as walked:
        for prefix, names in walked:
            if spend(prefix, len(names)):
                files.append((prefix, names))
            elif spent[""] >= _MOST_NAMES:
                break
    return files, complete


def _chosen(
    top: Entry, glob: str, files: list[_Files], recursive: bool, fold: Callable[[str], str] = str
) -> list[str]:
    compiled, paths = compile_glob(fold(glob), fold(top.path)), list[str]()
    for prefix, names in files:
        if recursive or compiled.on_paths or prefix == files[0][0]:
            hits = set(compiled.select(fold(prefix), list(map(fold, names))))
            paths += [prefix + name for name in names if fold(name) in hits] if hits else ()
    return paths


def _repairs(glob: str, recursive: bool) -> Iterator[tuple[str, list[str]]]:
    """What the writer may have meant, the likeliest first, each with what was wrong."""
    if glob.startswith("!"):
        return
    for other, causes in _respellings(glob):
        yield other, causes
        if "/" in other:
            below = "`*` stays in one folder, and `**/` goes into all below it"
            deep = re.sub(r"/([^/]+)$", r"/**/\1", other)
            yield f"**/{other.removeprefix('**/')}", [*causes, below]
            yield deep, [*causes, below]
        elif not recursive:
            yield f"**/{other}", [*causes, "subfolders need `**/` or recursive=true"]
    if name := glob.strip().replace("\\", "/").rpartition("/")[2].strip("*"):
        if "/" in glob:
            yield f"**/{glob.rpartition('/')[2]}", ["no such file is in that folder"]
        yield f"{'' if recursive else '**/'}*{name}*", ["a glob must match the whole name"]


def _respellings(glob: str) -> Iterator[tuple[str, list[str]]]:
    yield glob, []
    bare = glob.strip().strip("\"'`")
    causes = ["quotes and spaces round it count as part of it"] * (bare != glob)
    if not bare:
        return
    if causes:
        yield bare, causes
    folder = bare.strip("/")
    yield f"{folder}/**", [*causes, "it names a folder"]
    yield f"**/{folder}/**", [*causes, "it names a folder"]
    if _REGEX_SIGN.search(bare):
        causes = [*causes, "it is not a regular expression"]
        body = _REGEX_TOKEN.sub(lambda token: "." if token[0] == "\\." else "*", bare.strip("^$"))
        bare = re.sub(r"\*+", "*", "*" * (bare[0] != "^") + body.replace("$", "") + "*" * (bare[-1] != "$"))
    braced = _CHOICE.sub(lambda found: "{" + ",".join(re.findall(r"[^\s,;|\"']+", found[1])) + "}", bare)
    pieces = [piece for piece in _BETWEEN_GLOBS.split(braced) if piece]
    if braced != bare or len(pieces) > 1:
        causes = [*causes, "alternatives are written `{a,b}`"]
    starred = [f"*.{found[1]}" if (found := _BARE_SUFFIX.fullmatch(piece)) else piece for piece in pieces]
    if starred != pieces:
        yield _either(starred), [*causes, "a suffix needs `*.` before it"]
    if causes and pieces:
        yield _either(pieces), causes


def _either(globs: list[str]) -> str:
    return globs[0] if len(globs) == 1 else "{" + ",".join(globs) + "}"


def _in_case_of(glob: str, paths: list[str]) -> str:
    """The glob with each word spelt as these paths spell it."""
    text = _plain("\n".join(paths))

    def respelt(word: re.Match[str]) -> str:
        spellings = sorted(set(re.findall(re.escape(word[0]), text, re.IGNORECASE))) if word[1] else []
        return _either(spellings or [word[0]])

    return _WORD.sub(respelt, glob)


def _suffixes(files: list[_Files], complete: bool) -> str:
    counts = Counter(os.path.splitext(name)[1] for _, names in files for name in names)
    if not counts:
        return "There are no files here." if complete else "The first folders hold no files."
    named = [
        f"{count} {quoted('*' + replace_surrogates(suffix), 20) if suffix else 'with no suffix'}"
        for suffix, count in counts.most_common(_MOST_SUFFIXES)
    ]
    others = " and others" if len(counts) > _MOST_SUFFIXES or not complete else ""
    return f"Here and below are {', '.join(named)}{others}."
