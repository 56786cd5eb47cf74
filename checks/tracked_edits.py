"""Seeded edits of other people's Word files, judged by pandoc and LibreOffice.

Run `python -m checks.tracked_edits FOLDER [KEEP]`. It needs pandoc and libreoffice-writer. Each DOCX in the folder
gets three tracked edits of words, and then three of paragraphs. With those rejected, pandoc must read what it read
before. With them accepted, it must read what it does in a copy that got the same edits untracked. `read_file` must
show the text that was asked for in both, and LibreOffice must open each file. The edited files are left in KEEP.
It exits with 1 if anything is wrong.
"""

import json
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from carrel.errors import CarrelError
from carrel.tools.registry import find_tool
from checks.session import Session, new_session

_FORMATS = (
    "Strong",
    "Emph",
    "Underline",
    "Strikeout",
    "Superscript",
    "Subscript",
    "SmallCaps",
    "Link",
    "Note",
)
_PASSING_MARK = re.compile(r"(?:(?<!\|) )?\[Change \d+\]| ?\[Link: .*?>\]|\[Comment \d+\]")
_PLAIN_WORDS = re.compile(r"(?<![^ \n])[^\W\d_]{2,}(?: [^\W\d_]{2,}){0,3}(?![^ \n.,])")
_MARK = re.compile(r"\[[^\]\n]*\]")


def main(folder: Path, keep: Path | None) -> int:
    outcomes: Counter[str] = Counter()
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        new_session(Path(scratch, "data")) as session,
    ):
        edited = keep or Path(scratch, "edited")
        edited.mkdir(exist_ok=True)
        for sample in sorted(folder.glob("*.docx")):
            faults = list(_try(session, sample, outcomes))
            (edited / sample.name).write_bytes((session.root / "tracked.docx").read_bytes())
            outcomes["FILES WITH A FAULT" if faults else "files without a fault"] += 1
            for fault in faults:
                print(f"{sample.name}: {fault}")
        for name in _not_opened(edited, Path(scratch)):
            outcomes["FILES WITH A FAULT"] += 1
            print(f"{name}: LibreOffice does not open it")
    print(dict(outcomes))
    return int(outcomes["FILES WITH A FAULT"] > 0)


def _try(session: Session, sample: Path, outcomes: Counter[str]) -> Iterator[str]:
    """Edit two copies of a sample, and yield what is wrong with them."""
    chance = random.Random(sample.name)
    tracked = session.root / "tracked.docx"
    plain = session.root / "plain.docx"
    for copy in (tracked, plain):
        copy.write_bytes(sample.read_bytes())
    original = _pandoc(sample, "reject")
    for of_paragraphs, words in (
        (False, ("NovelA", "NovelB", "NovelC")),
        (True, ("NovelD", "NovelE", "NovelF")),
    ):
        for word in words:
            text = _text(session, tracked.name)
            if edit := _choose_edit(text, chance, word, of_paragraphs=of_paragraphs):
                yield from _edit_both(session, text, edit, outcomes)
        accepted = _pandoc(tracked, "accept")
        if _reading(_pandoc(tracked, "reject"), of_paragraphs) != _reading(original, of_paragraphs):
            yield f"rejecting the changes up to {word} does not give the original"
        untracked = _pandoc(plain, "accept")
        if of_paragraphs and accepted["meta"] != untracked["meta"]:
            outcomes["not judged, since pandoc takes another paragraph for the title"] += 1
        elif _reading(accepted, of_paragraphs) != _reading(untracked, of_paragraphs):
            yield f"accepting the changes up to {word} does not give the new text"
    for word in set(re.findall(r"Novel\w", _text(session, tracked.name))):
        is_read = word in str(accepted)
        outcomes["new words that pandoc reads" if is_read else "new words that pandoc does not read"] += 1


def _edit_both(session: Session, text: str, edit: dict[str, str], outcomes: Counter[str]) -> Iterator[str]:
    tool = find_tool("edit_file")
    try:
        tool.call(session.workspace, {"path": "tracked.docx", **edit})
    except CarrelError as error:
        outcomes[f"refused: {error.detail[:60]}"] += 1
        if error.status >= 500 or error.code == "no_match":
            yield f"{edit} gave {error}"
        return
    outcomes["edits"] += 1
    try:
        tool.call(session.workspace, {"path": "plain.docx", "track_changes": False, **edit})
    except CarrelError as error:
        yield f"{edit} gave {error} when it was not tracked"
    expected = _words(text.replace(edit["old_text"], edit["new_text"]))
    for name in ("tracked.docx", "plain.docx"):
        if _words(_text(session, name)) != expected:
            yield f"{edit} does not read as it was asked for in {name}"


def _reading(
    node: Any, without_breaks: bool, around: tuple[str, ...] = ()
) -> list[tuple[str, tuple[str, ...]]]:
    """Each character of pandoc's tree with the kinds of element around it, and each start of a block.

    pandoc ignores a tracked paragraph break in lists, headings and code. So `without_breaks` keeps only the characters
    and their formatting.
    """
    if isinstance(node, list):
        return [each for inner in node for each in _reading(inner, without_breaks, around)]
    if not isinstance(node, dict):
        return []
    kind = node.get("t", "")
    if kind == "CodeBlock":  # in which pandoc drops all tracked text
        return []
    if kind in ("Str", "Code"):
        text = node["c"] if kind == "Str" else node["c"][1]
        return [(char, around) for char in text if not char.isspace()]
    if kind == "Link" and without_breaks:  # pandoc does not read the address of a deleted field
        return _reading(node["c"], without_breaks, around)
    if kind in _FORMATS:
        return _reading(node["c"], without_breaks, tuple(sorted({*around, kind})))
    inside = _reading(list(node.values()), without_breaks, around)
    return inside if without_breaks or kind == "Span" else [(kind, ()), *inside]


def _text(session: Session, name: str) -> str:
    """What `read_file` gives, without comments and the list of tracked changes."""
    try:
        text = "".join(page["content"] for page in session.pages("read_file", path=name))
    except CarrelError:  # it has only pictures
        return ""
    return _PASSING_MARK.sub("", re.sub(r"(?m)^\[(?:Change \d+\] |Comment \d+\] \w[\w ]*: ).*\n", "", text))


def _words(text: str) -> list[str]:
    """A text's lines, without the automatic numbers that an edit may shift."""
    text = re.sub(
        r"(?m)^\[Unused .*|(?<=note )\w+\]|^\(?\w{1,4}(?:\.\d+)*[.)] |^[\d.]+ |(?<!\S)- |\^", "", text
    )
    return [" ".join(line.split()) for line in text.split("\n") if line.strip()]


def _choose_edit(
    text: str, chance: random.Random, word: str, *, of_paragraphs: bool
) -> dict[str, str] | None:
    """An edit of a line that the text has once."""
    lines = [
        line
        for line in text.split("\n")
        if _PLAIN_WORDS.search(_MARK.sub("", line)) and text.count(line) == 1
    ]
    if not lines:
        return None
    line = chance.choice(lines)
    without_marks = _MARK.sub(lambda mark: "#" * len(mark[0]), line)
    found = chance.choice(list(_PLAIN_WORDS.finditer(without_marks)) or [re.search("$", line)])
    assert found is not None
    before = line[: found.start()]
    after = line[found.end() :]
    edits = [
        (line, f"{before}{word}{after}"),
        (line, f"{before}{found[0]} {word} <&>{after}"),
        (line, f"{before}{word} {found[0]}{after}"),
        (line, before + after.removeprefix(" ")),
    ]
    if of_paragraphs and not line.startswith("|") and "[" not in line:
        edits = [(line, f"{line}\n{word} is a new paragraph."), (f"{line}\n", "")]
        if after.startswith(" "):
            edits.append((line, f"{before}{found[0]}\n{after[1:]}"))
    old_text, new_text = chance.choice(edits)
    comment = {"comment": "Why?"} if chance.random() < 0.2 and not line.startswith("[") else {}
    return {"old_text": old_text, "new_text": new_text, **comment}


def _pandoc(path: Path, changes: str) -> Any:
    command = ["pandoc", f"--track-changes={changes}", "--to=json", str(path)]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def _not_opened(folder: Path, scratch: Path) -> list[str]:
    files = sorted(folder.glob("*.docx"))
    profile = f"-env:UserInstallation={(scratch / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "pdf", "--outdir", folder, *files]
    subprocess.run(command, check=True, capture_output=True)
    return [file.name for file in files if not file.with_suffix(".pdf").exists()]


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]) if len(sys.argv) > 2 else None))
