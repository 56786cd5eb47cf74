"""Putting a file's whole new content into a plan, which is the last step of a write or an edit.

`save_text` is the one place where a note gets its header, whichever interface or tool saves it. Below it,
`put_content` checks the quota and plans the bytes.
"""

from carrel.change.plan import Plan
from carrel.change.plan_nodes import NewContent
from carrel.files import notes
from carrel.files.append_state import AppendState
from carrel.files.states import ExaminedEntry, State
from carrel.files.versions import content_digest
from carrel.jail import Jail
from carrel.operations.append import append
from carrel.operations.text_files import encodable, read_text
from carrel.results.changes import Remarks, WriteResult
from carrel.text.byte_splices import Replacement, splice
from carrel.text.encodings import Encoding, replace_surrogates
from carrel.text.three_way_merge import common_length


def save_text(
    jail: Jail,
    plan: Plan,
    path: str,
    old: ExaminedEntry | None,
    text: str,
    encoding: Encoding,
    *,
    was: str,
    data: bytes | None = None,
    description: str | None = None,
    ending: AppendState | None = None,
) -> tuple[WriteResult, str]:
    """Plan to save a file's whole text, with a header if it is a note. Returns the result and the text as saved.

    `was` is the earlier text, or at least its first line, for the header that it had. `data` is the text's bytes,
    where they keep the file's own. With an `ending`, a file that only grows is appended to.
    """
    saved = notes.with_header(text, path, was, description) if notes.is_note(path) else text
    with encodable(encoding, path):
        data = encoding.encode(text) if data is None else data
        if saved != text:
            # Replace only the start, so that the rest keeps its bytes.
            same_at_end = common_length(text[::-1], saved[::-1])
            new_start = Replacement(0, len(text) - same_at_end, saved[: len(saved) - same_at_end])
            data = splice(data, text, encoding, [new_start])
    if old and ending and data.startswith(old.read()):
        after = append(plan, old, ending, data[old.size :])
        return write_result(path, after, created=False), saved
    if old and ending:
        plan.rely_on(old)
    return put_bytes(plan, path, old, data), saved


def give_header(jail: Jail, plan: Plan, path: str) -> bool:
    """Save a note again if it has no header. Returns whether it did."""
    node = plan.node(path)
    if node is None or node.kind != "file":
        return False
    with plan.examine_node(node, path) as old:
        text, encoding = read_text(jail, old)
        header, _ = notes.split_header(text)
        if header:
            return False
        plan.rely_on(old)
        save_text(jail, plan, path, old, text, encoding, was=text, data=old.read())
    return True


def remarks(path: str, text: str, saved: str, encoding: Encoding) -> Remarks:
    """What a result says about a note's header and a guessed encoding.

    `text` is what the caller's change alone would have made, and `saved` is that with its header.
    """
    result = Remarks()
    if notes.is_note(path):
        result["description"] = replace_surrogates(notes.describe(saved, path))
        own_headers, _ = notes.leading_headers(text)
        if not own_headers:
            result["header_added"] = True
    if encoding.guessed:
        result["encoding"] = encoding.name
        result["encoding_guessed"] = True
    return result


def put_bytes(plan: Plan, path: str, old: ExaminedEntry | None, data: bytes) -> WriteResult:
    """Plan a file with these bytes, in place of `old`."""
    return put_content(plan, path, old, NewContent.of(data), State("file", content_digest([data]), len(data)))


def put_content(
    plan: Plan, path: str, old: ExaminedEntry | None, content: NewContent, new: State
) -> WriteResult:
    """Plan a file with this content if the quota has room for it. It keeps the old file's mode."""
    staged = 0 if content.draft else new.size
    if old:
        plan.admit(new.size - old.size, files=0, staged=staged)
    else:
        plan.admit(new.size, files=1, folders=plan.count_missing_folders(path), staged=staged)
    state = new._replace(mode=old.mode if old else None, version=new.digest)
    plan.put(path, state, content)
    return write_result(path, state, created=old is None)


def allow_replacing(plan: Plan, path: str) -> None:
    """Let a new file replace whatever has its name by the time that it is published, as the caller asked for."""
    node = plan.node(path)
    assert node is not None
    if node.origin is None:
        node.may_replace = True


def write_result(path: str, after: State, *, created: bool) -> WriteResult:
    return WriteResult(path=path, size=after.size, version=after.version or "", created=created)
