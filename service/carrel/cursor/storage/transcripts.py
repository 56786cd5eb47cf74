"""Agent transcripts under `~/.cursor/projects`. Some chats exist only here."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from carrel.cursor.json_values import UUID, Object, as_id, as_ms, as_object, first_text, parse
from carrel.cursor.results import REPORT_IT, ChatNotUnderstood, CursorMessage
from carrel.cursor.storage.bubbles import message, role_of, tool_call
from carrel.cursor.storage.model_messages import said, unwrapped
from carrel.cursor.storage.records import Report, broken
from carrel.cursor.storage.store import CursorStore, files, folders
from carrel.errors import CarrelError

_TURN = re.compile(r"(user|assistant|A):\s*")
_MARK = re.compile(r"^\[(Thinking|Tool call|Tool result)\] ?", re.MULTILINE)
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


def find(store: CursorStore, report: Report) -> dict[str, Transcript]:
    found: dict[str, Transcript] = {}
    unknown: set[str] = set()
    for project in folders(store.home / "projects") if store.home else ():
        top = project / "agent-transcripts"
        places = [(top, "")]
        for folder in folders(top):
            places += [(folder, ""), (folder / "subagents", folder.name)]
        for folder, parent in places:
            for file in files(folder):
                if file.suffix.lower() not in (".jsonl", ".txt") or not as_id(file.name):
                    unknown.update(UUID.findall(file.name))
                elif file.stem not in found or _is_json(file):  # the fuller form
                    found[file.stem] = Transcript(file.stem, project, file, parent)
    if unread := unknown - found.keys():
        detail = f"Some transcripts are in files of a type that Carrel does not know ({len(unread)})."
        report(
            CarrelError("unsupported_layout", detail, f"They were not read. {REPORT_IT}", for_programs=True)
        )
    return found


def _is_json(file: Path) -> bool:
    return file.suffix.lower() == ".jsonl"


def header(transcript: Transcript, first: CursorMessage) -> Object:
    written = transcript.file.stat().st_mtime_ns // 1_000_000
    return {"createdAt": as_ms(first["timestamp"]), "lastUpdatedAt": written}


def messages(transcript: Transcript, report: Report) -> Iterator[CursorMessage]:
    try:
        with transcript.file.open("rb") as file:
            encoding = "utf-16" if file.read(2) in _UTF16_MARKS else "utf-8-sig"
        with transcript.file.open(encoding=encoding, errors="replace") as lines:
            is_json = _is_json(transcript.file)
            for found in _from_json(transcript, lines, report) if is_json else _from_text(lines):
                yield _with_tool_outputs(transcript, unwrapped(found))
    except OSError as error:
        detail = f"The transcript of {transcript.chat_id} cannot be read: {error.strerror}."
        report(CarrelError("source_unavailable", detail, "Check the file's permissions."))


def _from_json(transcript: Transcript, lines: Iterable[str], report: Report) -> Iterator[CursorMessage]:
    chat_id, understood, unknown = transcript.chat_id, False, list[int]()
    for number, line in enumerate(lines, 1):
        entry = parse(line)
        if not isinstance(entry, dict):
            if line.strip():
                report(broken(f"Line {number} of the transcript of {chat_id} is not a JSON object."))
            continue
        body = as_object(entry.get("message"))
        if entry.get("type") == "error" or (entry.get("type") == "turn_ended" and entry.get("error")):
            nested = as_object(entry.get("error"))
            why = first_text(entry, "error", "message") or first_text(nested, "message")
            yield message(f"line-{number}", "system", "", error=why or "The request failed.")
        elif found := said(f"line-{number}", role_of(entry), body, as_ms(entry.get("timestamp"))):
            understood = True
            yield found
        elif entry.get("type") != "turn_ended" and not _is_blank(body):
            unknown.append(number)
    if unknown and not understood:
        report(ChatNotUnderstood(chat_id, "its transcript has lines, but none could be read"))
    elif unknown:
        where = f"{len(unknown)}, from line {unknown[0]}"
        report(
            broken(f"The transcript of {chat_id} has lines in a form that Carrel does not know ({where}).")
        )


def _is_blank(body: Object) -> bool:
    return body.get("content") in ("", [], [{"type": "text", "text": ""}])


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


def _with_tool_outputs(transcript: Transcript, found: CursorMessage) -> CursorMessage:
    """A long output lies in `agent-tools/`, and the call only names its file."""
    for call in found["metadata"].get("tool_calls", ()):
        if named := _TOOL_OUTPUT.search(f"{call['arguments']} {call['result']}"):
            file = transcript.project / "agent-tools" / named[1]
            if file.is_file() and not file.is_symlink():
                call["result"] = file.read_bytes().decode(errors="replace")
    return found
