"""Agent transcripts under `~/.cursor/projects`. Some chats exist only here."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from carrel.cursor.results import CursorMessage
from carrel.cursor.storage.bubbles import message, role_of, text_of, tool_call
from carrel.cursor.storage.records import Report, broken
from carrel.cursor.storage.store import CursorStore, folders
from carrel.cursor.values import Object, as_id, as_ms, as_object, first_text, headline, objects, parse
from carrel.errors import CarrelError

_TURN = re.compile(r"(user|assistant|A):\s*")
_MARK = re.compile(r"^\[(Thinking|Tool call|Tool result)\] ?", re.MULTILINE)
_QUERY = re.compile(r"<user_query>(.*)</user_query>", re.DOTALL)
_TOOL_OUTPUT = re.compile(r"agent-tools[/\\]+(\w[\w-]*\.\w+)")
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


class Transcript(NamedTuple):
    chat_id: str
    project: Path
    file: Path
    parent: str = ""


def slug(path: str) -> str:
    """A project folder's name in a form that can be compared. It cannot be turned back into a path."""
    return re.sub(r"[^a-z0-9]+", "-", path.lower()).strip("-")


def find(store: CursorStore) -> dict[str, Transcript]:
    found: dict[str, Transcript] = {}
    for project in folders(store.home / "projects") if store.home else ():
        top = project / "agent-transcripts"
        places = [(top, "")]
        for folder in folders(top):
            places += [(folder, ""), (folder / "subagents", folder.name)]
        for folder, parent in places:
            for file in _files(folder):
                if file.stem not in found or file.suffix == ".jsonl":  # JSON lines are the fuller form
                    found[file.stem] = Transcript(file.stem, project, file, parent)
    return found


def _files(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if entry.is_file(follow_symlinks=False)]
    except OSError:
        return []
    return [folder / name for name in sorted(names) if name.endswith((".jsonl", ".txt")) and as_id(name)]


def header(transcript: Transcript, report: Report) -> Object | None:
    """None if nothing was said. Only the start of the file is read."""
    first = next((found for found in messages(transcript, report) if found["role"] != "system"), None)
    if first is None:
        return None
    changed = transcript.file.stat().st_mtime_ns // 1_000_000
    return {"name": headline(first["content"]), "createdAt": first["timestamp"], "lastUpdatedAt": changed}


def messages(transcript: Transcript, report: Report) -> Iterator[CursorMessage]:
    try:
        with transcript.file.open("rb") as file:
            encoding = "utf-16" if file.read(2) in _UTF16_MARKS else "utf-8-sig"
        with transcript.file.open(encoding=encoding, errors="replace") as lines:
            is_json = transcript.file.suffix == ".jsonl"
            for found in _from_json(transcript, lines, report) if is_json else _from_text(lines):
                yield _with_tool_outputs(transcript, _unwrapped(found))
    except OSError as error:
        detail = f"The transcript of {transcript.chat_id} cannot be read: {error.strerror}."
        report(CarrelError("source_unavailable", detail, "Check the file's permissions."))


def _from_json(transcript: Transcript, lines: Iterable[str], report: Report) -> Iterator[CursorMessage]:
    for number, line in enumerate(lines, 1):
        entry = parse(line)
        if not isinstance(entry, dict):
            if line.strip():
                detail = f"Line {number} of the transcript of {transcript.chat_id} is not a JSON object."
                report(broken(detail))
        elif entry.get("type") == "error":
            nested = as_object(entry.get("error"))
            said = first_text(entry, "error", "message") or first_text(nested, "message")
            yield message(f"line-{number}", "system", "", error=said or "The request failed.")
        elif found := _said(f"line-{number}", entry):
            yield found


def _said(message_id: str, entry: Object) -> CursorMessage | None:
    body = as_object(entry.get("message"))
    parts = objects(body.get("content"))
    calls = [tool_call(p.get("name"), p.get("input")) for p in parts if p.get("type") == "tool_use"]
    results = [part for part in parts if part.get("type") == "tool_result"]
    calls += [tool_call(part.get("name"), None, part.get("content")) for part in results]
    thinking = "\n\n".join(filter(None, (first_text(part, "thinking") for part in parts)))
    text = text_of(body)
    if not (text or calls or thinking):
        return None
    at = as_ms(entry.get("timestamp"))
    return message(message_id, role_of(entry), text, at, tool_calls=calls, thinking=thinking)


def _from_text(lines: Iterable[str]) -> Iterator[CursorMessage]:
    role, start, body = "assistant", 1, list[str]()
    for number, line in enumerate(lines, 1):
        if turn := _TURN.fullmatch(line):
            yield from _turn(f"line-{start}", role, "".join(body))
            role, start, body = "user" if turn[1] == "user" else "assistant", number, []
        else:
            body.append(line)
    yield from _turn(f"line-{start}", role, "".join(body))


def _turn(message_id: str, role: str, body: str) -> Iterator[CursorMessage]:
    text, *marked = [body] if role == "user" else _MARK.split(body)
    if text.strip():
        yield message(message_id, role, text.strip())
    for position, (mark, section) in enumerate(zip(marked[::2], marked[1::2], strict=True), 1):
        # The format does not close a section, so what follows a blank line is taken as speech again.
        block, _, speech = section.partition("\n\n")
        name, _, detail = (part.strip("\n") for part in block.partition("\n"))
        if mark == "Thinking":
            yield message(f"{message_id}-{position}", role, speech.strip(), thinking=block.strip())
        else:
            call = tool_call(name, detail) if mark == "Tool call" else tool_call(name, None, detail)
            yield message(f"{message_id}-{position}", role, speech.strip(), tool_calls=[call])


def _unwrapped(found: CursorMessage) -> CursorMessage:
    """Cursor wraps what the user typed in a tag, with attached context around it."""
    if found["role"] == "user" and (query := _QUERY.search(found["content"])):
        if context := (found["content"][: query.start()] + found["content"][query.end() :]).strip():
            found["metadata"]["context"] = context
        found["content"] = query[1].strip()
    return found


def _with_tool_outputs(transcript: Transcript, found: CursorMessage) -> CursorMessage:
    """A long output lies in `agent-tools/`, and the call only names its file."""
    for call in found["metadata"].get("tool_calls", ()):
        if named := _TOOL_OUTPUT.search(f"{call['arguments']} {call['result']}"):
            file = transcript.project / "agent-tools" / named[1]
            if file.is_file() and not file.is_symlink():
                call["result"] = file.read_bytes().decode(errors="replace")
    return found
