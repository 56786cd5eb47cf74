"""`CarrelError`, the one error that reaches callers, and the table of its codes.

Every part of Carrel raises it. REST, MCP, the web page and the command line each show it in their own form.
"""

import errno
from http import HTTPStatus
from typing import Any, NamedTuple


class ErrorCode(NamedTuple):
    """A code's HTTP status, and its meaning as the reference gives it."""

    status: int
    meaning: str


CODES: dict[str, ErrorCode] = {
    "invalid_path": ErrorCode(400, "The path is malformed or too long, or a new name is not portable."),
    "unauthorized": ErrorCode(401, "The token is missing, unknown, revoked or expired."),
    "outside_workspace": ErrorCode(403, "The path, or a link on it, leads out of the workspace."),
    "read_only": ErrorCode(403, "The token may read but not change."),
    "forbidden": ErrorCode(403, "The caller may not do this, or the file's permissions refuse it."),
    "not_found": ErrorCode(404, "It does not exist, or it belongs to someone else."),
    "unknown_tool": ErrorCode(404, "No tool has that name."),
    "method_not_allowed": ErrorCode(405, "The route does not take that HTTP method."),
    "already_exists": ErrorCode(409, "The name is taken."),
    "is_directory": ErrorCode(409, "A file was expected, and the path is a folder."),
    "not_a_directory": ErrorCode(409, "A folder was expected, and the path is a file."),
    "directory_not_empty": ErrorCode(409, "The folder has content, and `recursive` was not set."),
    "no_match": ErrorCode(409, "`old_text` is not in the file."),
    "ambiguous_match": ErrorCode(409, "`old_text` is in the file more than once."),
    "version_conflict": ErrorCode(409, "The file changed since that version. 412 for a conditional header."),
    "later_changes": ErrorCode(
        409, "Later work is in the way of an undo. `conflicts` names each path, and who changed it."
    ),
    "on_hold": ErrorCode(409, "A workspace's hold forbids deleting this. `workspace_ids` names each hold."),
    "changes_missed": ErrorCode(410, "The changes since `after` cannot be told. Go on after `last_change`."),
    "too_large": ErrorCode(413, "The input is past a limit."),
    "binary_file": ErrorCode(415, "The file cannot be read as text."),
    "range_not_satisfiable": ErrorCode(416, "The `Range` starts past the end of the file."),
    "invalid_argument": ErrorCode(422, "An argument is missing, unknown or of the wrong kind."),
    "invalid_pattern": ErrorCode(422, "The regular expression or glob does not parse."),
    "script_failed": ErrorCode(422, "A script raised an error or passed a limit. See `line` and `output`."),
    "rate_limited": ErrorCode(429, "Too many requests. `Retry-After` says how long to wait."),
    "internal_error": ErrorCode(500, "A fault in Carrel. The log has the details."),
    "unavailable": ErrorCode(503, "The database, the volume or the workspace's folder is out of reach."),
    "quota_exceeded": ErrorCode(507, "The workspace is at its limit of bytes or files."),
    "disk_full": ErrorCode(507, "The server's disk is full."),
    "source_unavailable": ErrorCode(
        409, "The database to migrate is missing, unreachable or not a database."
    ),
    "source_not_understood": ErrorCode(422, "The table or columns to migrate cannot be told without help."),
    "database_locked": ErrorCode(409, "Another program holds the database to be migrated."),
    "migration_failed": ErrorCode(409, "A migration stopped. Nothing is lost; the hint says how to go on."),
    "session_not_found": ErrorCode(404, "No Cursor chat has that id or index."),
    "workspace_not_found": ErrorCode(404, "Cursor has no workspace for that folder."),
    "no_sessions": ErrorCode(404, "The Cursor workspace has no chats."),
    "same_workspace": ErrorCode(409, "Source and destination are one Cursor workspace."),
    "destination_not_empty": ErrorCode(409, "The destination has chats already, and `force` was not set."),
    "broken_row": ErrorCode(422, "A row of Cursor's storage cannot be read."),
    "unsupported_layout": ErrorCode(422, "Cursor's storage is in a form that Carrel does not understand."),
}


class CarrelError(Exception):
    """A refusal: a stable `code`, a `detail` that names the cause, a `hint` that says what to try.

    Models read these. One that can cross HTTP or MCP never holds a server path. No program reads them:
    what a program needs goes in `extra`, whose fields join the problem. Set `for_programs` if the hint
    names a tool, an argument or a command, which the web page's user does not have.
    """

    def __init__(
        self,
        code: str,
        detail: str,
        hint: str,
        *,
        status: int | None = None,
        for_programs: bool = False,
        **extra: Any,
    ) -> None:
        super().__init__(code, detail, hint)
        self.code = code
        self.detail = detail
        self.hint = hint
        self.status = status or CODES[code].status
        self.for_programs = for_programs
        self.extra = extra

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}\nHint: {self.hint}"

    @property
    def argument(self) -> str | None:
        """The argument at fault, if the error is about one."""
        return self.extra.get("argument")

    def detail_with(self, name: str) -> str:
        """The detail, for a reader who knows `argument` by another name."""
        return self.detail.replace(f"`{self.argument}`", name)

    def problem(self) -> dict[str, Any]:
        """The error as the body of an HTTP answer, in the form of RFC 9457 (problem details)."""
        return {
            "type": "about:blank",
            "title": HTTPStatus(self.status).phrase,
            "status": self.status,
            "code": self.code,
            "detail": self.detail,
            "hint": self.hint,
            **self.extra,
        }


def bad_argument(name: str, fault: str, hint: str, *, for_programs: bool = False) -> CarrelError:
    """An `invalid_argument` error about one argument. `fault` continues a sentence that starts with its name."""
    return CarrelError(
        "invalid_argument", f"`{name}` {fault}", hint, for_programs=for_programs, argument=name
    )


def quoted(text: str, limit: int = 200) -> str:
    """A caller's text as it goes into a message: quoted, on one line and of bounded length."""
    return repr(text if len(text) <= limit else text[:limit] + "…")


_CHANGED_MEANWHILE = "Another program changed it during the call. List the folder and try again."
_DISK_FULL = ("disk_full", "The disk is full.", "Free some space, or ask the operator to, and try again.")
_DENIED = ("forbidden", "File permissions refuse this.", "Ask the operator to give Carrel's user access.")
_TAKEN = ("already_exists", "The name is taken.", _CHANGED_MEANWHILE)
_BY_ERRNO: dict[int | None, tuple[str, str, str]] = {
    errno.ENOSPC: _DISK_FULL,
    errno.EDQUOT: _DISK_FULL,
    errno.EFBIG: _DISK_FULL,
    errno.EACCES: _DENIED,
    errno.EPERM: _DENIED,
    errno.EEXIST: _TAKEN,
    errno.ENOENT: ("not_found", "A file or folder on the path is gone.", _CHANGED_MEANWHILE),
    errno.ENOTDIR: ("not_a_directory", "A name on the path is not a folder.", _CHANGED_MEANWHILE),
    errno.EISDIR: ("is_directory", "The path is a folder.", _CHANGED_MEANWHILE),
    errno.ENOTEMPTY: ("directory_not_empty", "The folder is not empty.", _CHANGED_MEANWHILE),
    errno.ELOOP: ("outside_workspace", "The path became a link, which was not followed.", _CHANGED_MEANWHILE),
    errno.ENAMETOOLONG: ("invalid_path", "A name is too long.", "Use names of at most 255 bytes."),
    errno.EXDEV: ("invalid_path", "The paths lie on two filesystems.", "Copy it, then delete the original."),
    errno.ESTALE: (
        "unavailable",
        "Another machine replaced or deleted a file or folder while this call was using it.",
        "Check whether the change was made, then try again. If it goes on, the operator must mount the volume again.",
    ),
    errno.ENOLCK: (
        "unavailable",
        "The data directory's filesystem gives no locks.",
        "The operator must mount it with locking on (NFS 4, or NFS 3 without `nolock`).",
    ),
}


def from_os_error(error: OSError) -> CarrelError:
    """What a failed system call means to the caller. The error's file names are left out."""
    known = _BY_ERRNO.get(error.errno)
    if known:
        return CarrelError(*known)
    return CarrelError(
        "unavailable",
        f"The storage failed: {error.strerror or type(error).__name__}.",
        "Check whether the change was made, then try again. If it goes on, tell the operator.",
    )
