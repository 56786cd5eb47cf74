"""Opening and saving a whole text file, for the web page's editor.

A browser's text box forgets a file's encoding, its line ends and any stray bytes. So `save_typed` lays what was
typed over the file as it is stored, and the lines that were not touched keep their bytes. It also merges in what
someone else has changed since `open_text`. Where that clashes, `merge_around_clashes` gives the text to go on from.
"""

import itertools
import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from carrel import audit
from carrel.change.content_reader import ContentReader
from carrel.change.plan import Plan
from carrel.errors import CarrelError, quoted
from carrel.files.states import ExaminedEntry, check_version, examine, stale_version
from carrel.history.whereabouts import follow
from carrel.jail import NOTES, Jail
from carrel.operations.save import save_text
from carrel.operations.text_files import check_characters, decode_reversibly
from carrel.operations.write import write_file
from carrel.settings import MIB, Settings
from carrel.text.clashes import Resolutions, resolve
from carrel.text.encodings import UTF8, Encoding, detect, replace_surrogates, with_line_feeds
from carrel.text.three_way_merge import common_length, merge
from carrel.workspaces.access import Workspace

_MAX_BYTES = 2 * MIB  # a browser's text box crawls beyond this
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_EXTENSION = re.compile(r"^\.|[^\s.]\.(?:[a-z][a-z0-9]{0,7}|[A-Z][A-Z0-9]{2,3})$")
_TEXT_EXTENSION = re.compile(r"\.(?:md|markdown|txt|csv|tsv|jsonl?|xml|html?|ya?ml|toml|log)", re.IGNORECASE)


class EditableText(NamedTuple):
    """A file as it goes into the editor."""

    path: str
    text: str
    """All of the file, as `as_typed` spells it."""
    version: str
    encoding: str
    is_guessed: bool


class SaveResult(NamedTuple):
    """A file as the editor has saved it."""

    path: str
    version: str
    is_merged: bool = False
    """Someone else had changed other lines, and those changes are kept."""
    warnings: Sequence[str] = ()
    """What did not go into a new document as it was typed."""


def editing_limit(settings: Settings) -> int:
    """The size in bytes of the largest file that the editor opens."""
    return min(_MAX_BYTES, settings.max_edit_bytes)


def with_extension(name: str, folder: str) -> str:
    """The name for a new file in a folder: `.md` is added unless it has an extension.

    `Smith v. Jones` has none. Among notes only the extensions of text files count, so there `a.com` has none either.
    """
    top_folder, _, _ = folder.partition("/")
    if top_folder == NOTES:
        _, extension = posixpath.splitext(name)
        has_extension = _TEXT_EXTENSION.fullmatch(extension)
    else:
        has_extension = _EXTENSION.search(name)
    return name if has_extension else f"{name}.md"


def as_typed(text: str) -> str:
    """A text as a text box would give it back: with LF line ends, and U+FFFD for NULs and stray bytes."""
    return with_line_feeds(replace_surrogates(text).replace("\0", "\ufffd"), cr=True)


def open_text(workspace: Workspace, path: str, named: str | None = None) -> EditableText:
    """Read a file for the editor. `named` is its encoding, where the guess is wrong.

    A file that is too large is refused and never cut, since saving would put the part in place of the whole.
    """
    with workspace.open() as jail, jail.locate(path) as location:
        if location.require() != "file":
            raise location.not_a_file(location.kind)
        audit.note_read(location.path)
        with examine(location) as found:
            text, encoding = _whole_text(jail, found, location.path, named)
            return EditableText(location.path, as_typed(text), found.version, encoding.name, encoding.guessed)


def save_typed(
    workspace: Workspace,
    path: str,
    typed: str,
    version: str | None,
    *,
    named: str | None = None,
    utf8_from: str | None = None,
    as_of: int | None = None,
) -> SaveResult:
    """Save what was typed over `version`, merged with any later changes. With None, the file must not exist.

    `named` is the file's encoding, where the guess is wrong. With `utf8_from` the file becomes UTF-8, which makes
    its reading permanent. So that must name the encoding in which the caller has seen the text to be right.

    `as_of` is the latest change when the file was opened. The file is followed through its moves since, so hold the
    workspace's lock. If it was deleted, nothing is merged with another that has its name.
    """
    path, fate = follow(workspace, path, as_of)
    check_characters(text=typed)
    typed = as_typed(typed)

    def create(plan: Plan) -> SaveResult:
        made = write_file(plan.view, plan, path, typed, mode="create")
        return SaveResult(made["path"], made["version"], warnings=made.get("warnings", ()))

    def save_over(plan: Plan) -> SaveResult:
        with plan.view.locate_to_change(path) as location:
            if location.kind != "file":
                raise stale_version(location.path, exists=False)
            with plan.examine(location) as old:
                if fate == "deleted":
                    check_version(location.path, old.version, version)
                plan.rely_on(old)
                return _save_over(plan, location.path, old, typed, version or "", named, utf8_from)

    if version is None:
        return workspace.change("write", create)
    return workspace.change("edit", save_over)


def convert_to_utf8(workspace: Workspace, path: str, version: str, named: str) -> None:
    """Read a file in the encoding `named` and save it as UTF-8, so that no reader has to guess again.

    The file must still be at `version`.
    """
    if not named:
        raise _unconfirmed_encoding(path)

    def work(plan: Plan) -> None:
        with plan.view.locate_to_change(path) as location:
            if location.require() != "file":
                raise location.not_a_file(location.kind)
            with plan.examine(location) as old:
                check_version(location.path, old.version, version)
                plan.rely_on(old)
                text, _ = _whole_text(plan.view, old, location.path, named)
                _require_no_stray_bytes(location.path, text, named)
                save_text(plan.view, plan, location.path, old, text, UTF8, was=text)

    workspace.change("edit", work)


def merge_around_clashes(
    workspace: Workspace, typed: str, version: str, present: EditableText, *, seen: str, named: str | None
) -> Resolutions | None:
    """Merge what was typed over `version` with the `present` file, after `save_typed` has refused to.

    `seen` is a version in between that an earlier call has merged into the typed text already, or is empty.
    Returns None if history lacks the text that both started from.
    """
    history = ContentReader(workspace.store, workspace.id)
    settings = workspace.store.settings
    if seen and seen != present.version:
        between = _earlier_text(history, settings, seen, named)
        if between is None:
            return None
        typed = resolve(between, typed, present.text).ours
    base = _earlier_text(history, settings, version, named)
    if base is None:
        return None
    merged = resolve(base, typed, present.text)
    return merged._replace(ours=typed) if seen else merged  # a change of theirs may have been typed away


def _save_over(
    plan: Plan,
    path: str,
    old: ExaminedEntry,
    typed: str,
    version: str,
    named: str | None,
    utf8_from: str | None,
) -> SaveResult:
    before, encoding = _whole_text(plan.view, old, path, named)
    merged: str | None = typed
    if old.version != version and typed != as_typed(before):
        base = _earlier_text(plan.recorder.contents, plan.view.settings, version, named)
        merged = None if base is None else _merge(base, typed, as_typed(before))
    if merged is None:
        raise stale_version(path, exists=True)
    is_merged = merged != typed
    if utf8_from is not None:
        if encoding.guessed and utf8_from != encoding.name:
            raise _unconfirmed_encoding(path)
        _require_no_stray_bytes(path, before, encoding.name)
        text = _restore_untouched_lines(before, merged)
        encoding = UTF8
    else:
        text = _restore_untouched_lines(before, merged)
        if text == before:
            return SaveResult(path, old.version, is_merged)
    written, *_ = save_text(plan.view, plan, path, old, text, encoding, was=before)
    return SaveResult(path, written["version"], is_merged)


def _unconfirmed_encoding(path: str) -> CarrelError:
    detail = f"The encoding of {quoted(path)} is only a guess. Nothing was changed."
    return CarrelError("invalid_argument", detail, "Choose its encoding, and check that the text reads well.")


def _require_no_stray_bytes(path: str, text: str, encoding: str) -> None:
    if replace_surrogates(text) != text:
        detail = f"Some of {quoted(path)} is not {encoding}. Nothing was changed."
        raise CarrelError("invalid_argument", detail, "Choose another encoding.")


def _earlier_text(history: ContentReader, settings: Settings, version: str, named: str | None) -> str | None:
    """A version as the editor showed it, or None if history no longer has it.

    Its encoding is told from its own bytes, since a later change may have changed the guess.
    """
    if not version.isalnum() or not history.has(version):  # so small a file's version is its digest
        return None
    data = b""
    for piece in history.read(version):
        data += piece
        if len(data) > _MAX_BYTES:  # no editor was opened on that
            return None
    encoding = detect(data, settings.encodings, complete=False, named=named)
    return as_typed(encoding.show(data.removeprefix(encoding.bom))) if encoding else None


def _merge(base: str, typed: str, present: str) -> str | None:
    """Both changes to `base`, or None if they are to the same lines."""
    merged = merge(base.encode(), typed.encode(), present.encode(), neighbours=True)
    return None if merged is None else merged.decode()


def _whole_text(jail: Jail, found: ExaminedEntry, path: str, named: str | None) -> tuple[str, Encoding]:
    limit = editing_limit(jail.settings)
    if found.size > limit:
        raise CarrelError(
            "too_large",
            f"{quoted(path)} is larger than {limit:d} bytes, the most that the page edits.",
            "Download it, change it, and upload it again.",
            limit=int(limit),
            limit_of="edit_bytes",
        )
    return decode_reversibly(jail, found, named)


def _restore_untouched_lines(stored: str, typed: str) -> str:
    """Return `typed` with each untouched line exactly as `stored` has it. A new line gets the usual line end."""
    stored_lines = _LINE.findall(stored)
    shown_lines = [as_typed(line) for line in stored_lines]
    typed_lines = _LINE.findall(typed)
    same_at_start = common_length(shown_lines, typed_lines)
    same_at_end = common_length(shown_lines[same_at_start:][::-1], typed_lines[same_at_start:][::-1])
    stored_end = len(stored_lines) - same_at_end
    typed_end = len(typed_lines) - same_at_end

    # Between those, a line may have moved. Lines that look alike are matched in order.
    stored_forms: defaultdict[str, deque[str]] = defaultdict(deque)
    for index in range(same_at_start, stored_end):
        stored_forms[shown_lines[index]].append(stored_lines[index])

    line_end = _usual_line_end(stored)
    lines = stored_lines[:same_at_start]
    for line in typed_lines[same_at_start:typed_end]:
        if stored_forms[line]:
            lines.append(stored_forms[line].popleft())
        else:
            lines.append(line.replace("\n", line_end))
    lines += stored_lines[stored_end:]
    return _join_lines(lines)


def _usual_line_end(text: str) -> str:
    pairs = text.count("\r\n")
    counts = {"\n": text.count("\n") - pairs, "\r\n": pairs, "\r": text.count("\r") - pairs}
    return max(counts, key=lambda line_end: counts[line_end])


def _join_lines(lines: list[str]) -> str:
    """Join lines that have their ends. After a lone CR, a blank line gets CRLF, or the two would read as one end."""
    parts = []
    for previous, line in itertools.pairwise(["", *lines]):
        if line == "\n" and previous.endswith("\r"):
            parts.append("\r\n")
        else:
            parts.append(line)
    return "".join(parts)
