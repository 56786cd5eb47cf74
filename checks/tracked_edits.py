"""Seeded edits of other people's Word files, judged by pandoc and LibreOffice.

Run `python -m checks.tracked_edits FOLDER [KEEP]`. It needs pandoc and libreoffice-writer. Each DOCX in the folder
gets several tracked edits, one after the other. With those rejected, pandoc must read what it read before. With them
accepted, it must read what it does in a copy that got the same edits untracked, and the new words must be there.
`read_file` must show exactly the text that was asked for, and LibreOffice must open each file. The edited files are
left in KEEP. It exits with 1 if anything is wrong.
"""

import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from carrel.errors import CarrelError
from carrel.tools.registry import find_tool
from checks.session import Session, new_session

_EDITS = 6
_PASSING_MARK = re.compile(r" ?\[Change \d+\]| ?\[Link: .*?>\]|\[Comment \d+\]")
_PLAIN_WORDS = re.compile(r"(?<![^ \n])[^\W\d_]{2,}(?: [^\W\d_]{2,}){0,3}(?![^ \n.,])")
_MARK = re.compile(r"\[[^\]\n]*\]")


def main(folder: Path, keep: Path | None) -> int:
    outcomes: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch, new_session(Path(scratch, "data")) as session:
        edited = keep or Path(scratch, "edited")
        edited.mkdir(exist_ok=True)
        for sample in sorted(folder.glob("*.docx")):
            faults = _try(session, sample, outcomes)
            (edited / sample.name).write_bytes((session.root / "tracked.docx").read_bytes())
            outcomes["FILES WITH A FAULT" if faults else "files without a fault"] += 1
            for fault in faults:
                print(f"{sample.name}: {fault}")
        for name in _not_opened(edited, Path(scratch)):
            outcomes["FILES WITH A FAULT"] += 1
            print(f"{name}: LibreOffice does not open it")
    print(dict(outcomes))
    return int(outcomes["FILES WITH A FAULT"] > 0)


def _try(session: Session, sample: Path, outcomes: Counter[str]) -> list[str]:
    """Edit two copies of a sample, and list what is wrong with them."""
    chance = random.Random(sample.name)
    tracked = session.root / "tracked.docx"
    plain = session.root / "plain.docx"
    for copy in (tracked, plain):
        copy.write_bytes(sample.read_bytes())
    faults = []
    text = _text(session, tracked.name)
    for number in range(_EDITS):
        edit = _choose_edit(text, chance, f"Novel{'abcdefghij'[number]}")
        if edit is None:
            break
        try:
            find_tool("edit_file").call(session.workspace, {"path": tracked.name, **edit})
        except CarrelError as error:
            outcomes[f"refused: {error.detail[:50]}"] += 1
            if error.status >= 500 or error.code == "no_match":
                faults.append(f"{edit} gave {error}")
            continue
        find_tool("edit_file").call(session.workspace, {"path": plain.name, "track_changes": False, **edit})
        outcomes["edits"] += 1
        expected = text.replace(edit["old_text"], edit["new_text"])
        text = _text(session, tracked.name)
        if _words(text) != _words(expected):
            faults.append(f"{edit} does not read as it was asked for")

    if _pandoc(tracked, "reject") != _pandoc(sample, "reject"):
        faults.append("rejecting the changes does not give the original")
    accepted = _pandoc(tracked, "accept")
    if accepted != _pandoc(plain, "accept"):
        faults.append("accepting the changes does not give the new text")
    for word in set(re.findall(r"Novel\w", text)):
        outcomes[
            "new words that pandoc reads" if word in accepted else "new words where pandoc does not look"
        ] += 1
    return faults


def _text(session: Session, name: str) -> str:
    """What `read_file` gives, without comments and the list of tracked changes."""
    try:
        text = "".join(page["content"] for page in session.pages("read_file", path=name))
    except CarrelError:  # it has only pictures
        return ""
    return _PASSING_MARK.sub("", re.sub(r"(?m)^\[(?:Change|Comment) \d+\] .*\n", "", text))


def _words(text: str) -> list[str]:
    """A text's lines, without the automatic numbers that an edit may shift."""
    text = re.sub(r"(?m)^\[Unused .*|(?<=note )\w+\]|^\(?\w{1,4}(?:\.\d+)*[.)] |^[\d.]+ ", "", text)
    return [" ".join(line.split()) for line in text.split("\n") if line.strip()]


def _choose_edit(text: str, chance: random.Random, word: str) -> dict[str, str] | None:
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
    if not line.startswith(("|", "[")):
        edits += [(line, f"{line}\n{word} is a new paragraph."), (f"{line}\n", "")]
        if after.startswith(" "):
            edits.append((line, f"{before}{found[0]}\n{after[1:]}"))
    old_text, new_text = chance.choice(edits)
    comment = {"comment": "Why?"} if chance.random() < 0.2 and not line.startswith("[") else {}
    return {"old_text": old_text, "new_text": new_text, **comment}


def _pandoc(path: Path, changes: str) -> str:
    command = ["pandoc", f"--track-changes={changes}", "--to=markdown", "--wrap=none", str(path)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def _not_opened(folder: Path, scratch: Path) -> list[str]:
    files = sorted(folder.glob("*.docx"))
    profile = f"-env:UserInstallation={(scratch / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "pdf", "--outdir", folder, *files]
    subprocess.run(command, check=True, capture_output=True)
    return [file.name for file in files if not file.with_suffix(".pdf").exists()]


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]) if len(sys.argv) > 2 else None))
