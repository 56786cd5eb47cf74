"""Finding and reading the agent's transcripts, in `~/.cursor/projects/<project>/agent-transcripts`.

A transcript is a `.jsonl` file with a message on each line, or an older `.txt` file. It says less than the
database does, but some chats exist only here.
"""

import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from carrel.cursor.json_values import (
    UUID,
    Object,
    as_id,
    as_ms,
    as_object,
    decode_text,
    first_text,
    parse_json,
)
from carrel.cursor.problems import BUG_REPORT_HINT, ChatNotUnderstood, ReportProblem, unreadable
from carrel.cursor.results import CursorMessage
from carrel.cursor.storage.bubbles import make_message, make_tool_call, role_of
from carrel.cursor.storage.model_messages import read_message, unwrap_user_query
from carrel.cursor.storage.store import CursorStore, files_in, folders_in
from carrel.errors import CarrelError

_SPEAKER_LINE = re.compile(r"(?P<speaker>user|assistant|A):\s*")
_SECTION_LABEL = re.compile(r"^\[(Thinking|Tool call|Tool result)\] ?", re.MULTILINE)
_TOOL_OUTPUT_PATH = re.compile(r"agent-tools[/\\]+(?P<file_name>\w[\w-]*\.\w+)")


class TranscriptFile(NamedTuple):
    """The transcript of one chat."""

    chat_id: str
    project: Path  # its project's folder in `~/.cursor/projects`
    file: Path
    parent_id: str = ""  # set for a subagent


def slug(path: str) -> str:
    """A path or a project folder's name, in a form in which the two can be compared. It cannot be reversed."""
    return re.sub(r"[^a-z0-9]+", "-", path.lower()).strip("-")


def find_transcripts(store: CursorStore, report: ReportProblem) -> dict[str, TranscriptFile]:
    """The transcripts, by their chat's id. Of a chat's two, the `.jsonl` is taken, since it says more."""
    transcripts: dict[str, TranscriptFile] = {}
    ids_in_other_files: set[str] = set()
    for candidate in _candidate_files(store):
        file = candidate.file
        if file.suffix.lower() not in (".jsonl", ".txt") or not as_id(file.name):
            ids_in_other_files.update(UUID.findall(file.name))
        elif candidate.chat_id not in transcripts or _is_json_lines(file):
            transcripts[candidate.chat_id] = candidate
    if unread := ids_in_other_files - transcripts.keys():
        detail = f"Some transcripts are in files of a type that Carrel does not know ({len(unread)})."
        hint = f"They were not read. {BUG_REPORT_HINT}"
        report(CarrelError("unsupported_layout", detail, hint, for_programs=True))
    return transcripts


def _candidate_files(store: CursorStore) -> Iterator[TranscriptFile]:
    """Every file that lies where a transcript can, whatever its type."""
    if store.home is None:
        return
    for project in folders_in(store.home / "projects"):
        top = project / "agent-transcripts"
        for file in files_in(top):
            yield TranscriptFile(file.stem, project, file)
        for folder in folders_in(top):
            for file in files_in(folder):
                yield TranscriptFile(file.stem, project, file)
            for file in files_in(folder / "subagents"):
                yield TranscriptFile(file.stem, project, file, parent_id=folder.name)


def _is_json_lines(file: Path) -> bool:
    return file.suffix.lower() == ".jsonl"


def read_header(transcript: TranscriptFile, first_message: CursorMessage) -> Object:
    """The chat's times, as a list's header has them."""
    modified_ms = transcript.file.stat().st_mtime_ns // 1_000_000
    return {"createdAt": as_ms(first_message["timestamp"]), "lastUpdatedAt": modified_ms}


def read_messages(transcript: TranscriptFile, report: ReportProblem) -> Iterator[CursorMessage]:
    """The transcript's messages. Each line is parsed only when its message is asked for."""
    try:
        lines = io.StringIO(decode_text(transcript.file.read_bytes()), newline=None)
        if _is_json_lines(transcript.file):
            messages = _parse_json_lines(transcript.chat_id, lines, report)
        else:
            messages = _parse_text(lines)
        for message in messages:
            unwrap_user_query(message)
            _add_tool_outputs(transcript, message)
            yield message
    except OSError as error:
        detail = f"The transcript of {transcript.chat_id} cannot be read: {error.strerror}."
        report(CarrelError("source_unavailable", detail, "Check the file's permissions."))


def _parse_json_lines(chat_id: str, lines: Iterable[str], report: ReportProblem) -> Iterator[CursorMessage]:
    understood_any = False
    unknown_lines: list[int] = []
    for number, line in enumerate(lines, 1):
        entry = parse_json(line)
        if not isinstance(entry, dict):
            if line.strip():
                report(unreadable(f"Line {number} of the transcript of {chat_id} is not a JSON object."))
            continue
        message_id = f"line-{number}"
        stored = as_object(entry.get("message"))
        ends_turn = entry.get("type") == "turn_ended"
        if entry.get("type") == "error" or (ends_turn and entry.get("error")):
            yield make_message(message_id, "system", "", error=_error_text(entry))
        elif message := read_message(message_id, role_of(entry), stored, as_ms(entry.get("timestamp"))):
            understood_any = True
            yield message
        elif not ends_turn and not _is_blank(stored):
            unknown_lines.append(number)
    if unknown_lines and not understood_any:
        report(ChatNotUnderstood(chat_id, "its transcript has lines, but none could be read"))
    elif unknown_lines:
        where = f"{len(unknown_lines)}, from line {unknown_lines[0]}"
        detail = f"The transcript of {chat_id} has lines in a form that Carrel does not know ({where})."
        report(unreadable(detail))


def _error_text(entry: Object) -> str:
    nested = as_object(entry.get("error"))
    return first_text(entry, "error", "message") or first_text(nested, "message") or "The request failed."


def _is_blank(stored: Object) -> bool:
    return stored.get("content") in ("", [], [{"type": "text", "text": ""}])


def _parse_text(lines: Iterable[str]) -> Iterator[CursorMessage]:
    """The messages of a `.txt` transcript, in which a line such as `user:` starts each turn."""
    role = "assistant"
    first_line = 1
    turn_lines: list[str] = []
    for number, line in enumerate(lines, 1):
        if match := _SPEAKER_LINE.fullmatch(line):
            yield from _parse_turn(f"line-{first_line}", role, "".join(turn_lines))
            role = "user" if match["speaker"] == "user" else "assistant"
            first_line = number
            turn_lines = []
        else:
            turn_lines.append(line)
    yield from _parse_turn(f"line-{first_line}", role, "".join(turn_lines))


def _parse_turn(turn_id: str, role: str, turn: str) -> Iterator[CursorMessage]:
    """One turn's messages: its opening text, and one for each section such as `[Tool call]`."""
    # Splitting gives the opening text, and then each label followed by its section.
    opening, *rest = [turn] if role == "user" else _SECTION_LABEL.split(turn)
    if opening.strip():
        yield make_message(turn_id, role, opening.strip())
    labelled_sections = zip(rest[::2], rest[1::2], strict=True)
    for position, (label, section) in enumerate(labelled_sections, 1):
        message_id = f"{turn_id}-{position}"
        # The format does not close a section, so what follows a blank line is taken as speech again.
        block, _, speech = section.partition("\n\n")
        if label == "Thinking":
            yield make_message(message_id, role, speech.strip(), thinking=block.strip())
            continue
        tool, _, detail = block.partition("\n")
        if label == "Tool call":
            call = make_tool_call(tool, arguments=detail.strip("\n"))
        else:
            call = make_tool_call(tool, arguments=None, result=detail.strip("\n"))
        yield make_message(message_id, role, speech.strip(), tool_calls=[call])


def _add_tool_outputs(transcript: TranscriptFile, message: CursorMessage) -> None:
    """Fill in long outputs. Those lie in `agent-tools/`, and the call only names the file."""
    for call in message["metadata"].get("tool_calls", ()):
        if match := _TOOL_OUTPUT_PATH.search(f"{call['arguments']} {call['result']}"):
            file = transcript.project / "agent-tools" / match["file_name"]
            if file.is_file() and not file.is_symlink():
                call["result"] = decode_text(file.read_bytes())
