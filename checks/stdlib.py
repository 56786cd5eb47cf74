"""Listing, searching and reading a copy of Python's standard library, beside find and grep.

Run `python -m checks.stdlib`. It exits with 1 if there is a difference that it cannot explain.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from carrel.settings import Settings
from carrel.text.encodings import UTF8, detect, replace_surrogates
from checks.session import Session, new_session

PATTERNS = [
    ("zipimporter", {}),
    ("a[0]", {"literal": True}),
    ("deprecated", {"ignore_case": True}),
    ("[0-9]{4}-[0-9]{2}-[0-9]{2}", {}),
    (r"^class \w+Error\(", {}),
    (r"\bTODO\b|\bXXX\b", {}),
    (r"[a-z] +$", {}),
    ("é", {"ignore_case": True}),
    (r"^\s*#.*coding[:=]", {}),
    (r"^[^#]*lambda \w+, \w+:", {}),
]


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, new_session(Path(folder)) as session:
        ignored = shutil.ignore_patterns("site-packages", "__pycache__")
        shutil.copytree(sysconfig.get_path("stdlib"), session.root / "lib", ignore=ignored, symlinks=True)
        faults = _listing(session) + _reading(session)
        faults += sum(_search(session, pattern, options) for pattern, options in PATTERNS)
    print(f"{faults} unexplained differences")
    return int(faults > 0)


def _listing(session: Session) -> int:
    pages = session.pages("list_files", path="lib", recursive=True)
    ours = [entry["path"] for page in pages for entry in page["entries"]]
    theirs = sorted(os.fsdecode(_run(session, "find", "lib", "-mindepth", "1", "-print0")).split("\0")[:-1])
    print(f"list_files: {len(ours)} paths, find: {len(theirs)}, {'equal' if ours == theirs else 'DIFFERENT'}")
    return int(ours != theirs)


def _reading(session: Session) -> int:
    outcomes: Counter[str] = Counter()
    for file in sorted(path for path in (session.root / "lib").rglob("*") if path.is_file()):
        data, path = file.read_bytes(), str(file.relative_to(session.root))
        encoding = detect(data, Settings().encodings)
        if encoding is None:
            outcomes["DIFFERENT" if file.suffix == ".py" else "binary"] += 1
            continue
        text = "".join(page["content"] for page in session.pages("read_file", path=path, limit=500))
        if text.encode(encoding.codec, "replace") == data.removeprefix(encoding.bom):
            outcomes[encoding.name] += 1
        else:
            outcomes[
                "stray bytes as U+FFFD" if text == replace_surrogates(encoding.decode(data)) else "DIFFERENT"
            ] += 1
    print(f"read_file, put together byte for byte: {dict(outcomes)}")
    return outcomes["DIFFERENT"]


def _search(session: Session, pattern: str, options: dict[str, Any]) -> int:
    pages = session.pages("search_files", pattern=pattern, path="lib", **options)
    ours = {(match["path"], match["line"]): match["text"] for page in pages for match in page["matches"]}
    theirs = dict(_grep(session, pattern, options))
    reasons = Counter(
        _reason((session.root / place[0]).read_bytes(), place[1], ours.get(place), theirs.get(place))
        for place in ours.keys() | theirs.keys()
        if ours.get(place) != theirs.get(place)
    )
    print(f"search_files {pattern!r}: {len(ours)} lines, grep: {len(theirs)}", dict(reasons) or "equal")
    return reasons["UNEXPLAINED"]


def _grep(session: Session, pattern: str, options: dict[str, Any]) -> Iterator[tuple[tuple[str, int], str]]:
    flags = ["-F" if options.get("literal") else "-E", *["-i"] * options.get("ignore_case", False)]
    for row in _run(session, "grep", "-rnIZ", *flags, "-e", pattern, "lib").split(b"\n")[:-1]:
        path, _, rest = row.partition(b"\0")
        line, _, text = rest.partition(b":")
        yield (os.fsdecode(path), int(line)), text.removesuffix(b"\r").decode(errors="replace")


def _reason(data: bytes, line: int, ours: str | None, theirs: str | None) -> str:
    encoding = detect(data, Settings().encodings)
    if encoding is None:
        return "a file that only grep takes for text"
    if encoding != UTF8:
        return "a BOM, or not UTF-8"
    if ours and theirs and "…" in ours and ours.strip("…") in theirs:
        return "a long line, shown in part"
    if theirs is None and (b"\0" in data or "\ufffd" in (ours or "")):
        return "stray bytes, so binary to grep"
    if theirs is None and data.split(b"\n")[line - 1].endswith(b"\r"):
        return "$ before CRLF"
    return "UNEXPLAINED"


def _run(session: Session, *command: str) -> bytes:
    environment = os.environ | {"LC_ALL": "C.UTF-8"}
    return subprocess.run(command, cwd=session.root, env=environment, capture_output=True).stdout


if __name__ == "__main__":
    sys.exit(main())
