"""`CarrelBackend`, which makes a session's workspace the file system of a deepagents agent.

It needs `carrel[deepagents]`. Each public method is one of deepagents' `BackendProtocol`: it turns the agent's path
into the workspace's, calls the session, and puts the result or the error in deepagents' terms.
"""

import base64
import io
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from deepagents.backends import protocol
from deepagents.backends.utils import InvalidGlobPatternError, compile_grep_include_glob
from PIL import Image

from carrel.client.folder_copy import tool_pages
from carrel.client.real_paths import real_path
from carrel.client.remarks import remarks_on, skipped_in
from carrel.client.sync_client import Session
from carrel.client.types import Entry, Skipped
from carrel.errors import CarrelError, quoted
from carrel.text.lookalikes import plain_spelling

__all__ = ["CarrelBackend"]

_SHOWN_PICTURE = re.compile(r"\.(png|jpe?g|webp|gif)\Z", re.IGNORECASE)
# deepagents hands these to the model as media, so it wants their bytes, even those of a PDF.
_MEDIA = re.compile(
    r"\.(hei[cf]|mp4|mpe?g|mov|avi|flv|webm|wmv|3gpp|mkv|wav|mp3|aiff|aac|ogg|flac|pdf|pptx?)\Z",
    re.IGNORECASE,
)
# deepagents takes what was not searched for an error, and a logo that holds no words must not be one.
_PICTURE = re.compile(r"\.(png|jpe?g|webp|gif|avif|bmp)\Z", re.IGNORECASE)
_MOST_BYTES_READ = 32 << 20
_MOST_REMARKS = 10
_PLAIN_GLOB = re.compile(r"(?!.*\*\*)[\w.*?-]+", re.ASCII)
_TRANSFER_ERRORS = {
    "not_found": protocol.FILE_NOT_FOUND,
    "is_directory": protocol.IS_DIRECTORY,
    "forbidden": protocol.PERMISSION_DENIED,
    "read_only": protocol.PERMISSION_DENIED,
    "invalid_path": protocol.INVALID_PATH,
    "not_a_directory": protocol.INVALID_PATH,
    "outside_workspace": protocol.INVALID_PATH,
}


class CarrelBackend(protocol.BackendProtocol):
    """`create_deep_agent(backend=CarrelBackend(session))`. The agent's `/` is the workspace's root.

    A failure is a result with an `error`, as the protocol asks. The async methods run these in threads.
    An agent with no `permissions` can have `exact_paths=False`, and then follow links and type names plainly.
    """

    def __init__(self, session: Session, *, exact_paths: bool = True) -> None:
        self._exact_paths = exact_paths
        self._session = session

    def ls(self, path: str) -> protocol.LsResult:
        try:
            entries = self._session.list_folder(self._folder_path(path))
            return protocol.LsResult(entries=[_file_info(entry) for entry in entries])
        except CarrelError as error:
            return protocol.LsResult(error=_explain(error))

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> protocol.ReadResult:
        try:
            if _SHOWN_PICTURE.search(file_path):
                return self._read_picture(self._file_path(file_path))
            if _MEDIA.search(file_path):
                return self._read_media(self._file_path(file_path))
            if limit <= 0:
                return protocol.ReadResult(file_data=_text_data(""), no_lines_requested=True)
            return self._read_lines(self._file_path(file_path), max(offset, 0), limit)
        except CarrelError as error:
            return protocol.ReadResult(error=_explain(error))

    def write(self, file_path: str, content: str) -> protocol.WriteResult:
        try:
            result = self._session.write_file(self._file_path(file_path), content)
        except CarrelError as error:
            if error.code == "too_large":  # the server's advice is to append, which this model cannot
                error.hint = "Split the text over several files."
            return protocol.WriteResult(error=f"Error: {_explain(error)}")
        if warnings := result.get("warnings"):  # `error` is the only text of a write that reaches the model
            remark = " ".join(["The document was written, but not all as it was given.", *warnings])
            return protocol.WriteResult(error=remark, path="/" + result["path"])
        return protocol.WriteResult(path="/" + result["path"])

    def edit(
        self, file_path: str, old_string: str, new_string: str, replace_all: bool = False
    ) -> protocol.EditResult:
        try:
            result = self._session.edit_file(
                self._file_path(file_path), old_string, new_string, replace_all=replace_all
            )
        except CarrelError as error:
            return protocol.EditResult(error=f"Error: {_explain(error)}")
        return protocol.EditResult(path="/" + result["path"], occurrences=result["replacements"])

    def delete(self, file_path: str) -> protocol.DeleteResult:
        try:
            result = self._session.delete_file(self._path_to_delete(file_path), recursive=True)
        except CarrelError as error:
            return protocol.DeleteResult(error=f"Error: {_explain(error)}")
        return protocol.DeleteResult(path="/" + result["path"])

    def glob(self, pattern: str, path: str | None = None) -> protocol.GlobResult:
        skipped: list[Skipped] = []
        try:
            top = self._folder_path(path)
            is_wanted = _glob_matcher(pattern, top)
            entries = self._session.list_files(
                top, pattern=_names_only(pattern), recursive=True, on_skipped=skipped.append
            )
            found = [
                _file_info(entry) for entry in entries if entry["type"] == "file" and is_wanted(entry["path"])
            ]
        except CarrelError as error:
            return protocol.GlobResult(error=_explain(error))
        return protocol.GlobResult(
            matches=found, truncated=bool(skipped), truncation_reason="unreadable" if skipped else None
        )

    def grep(
        self, pattern: str, path: str | None = None, glob: str | None = None, *, max_count: int | None = None
    ) -> protocol.GrepResult:
        remarks: list[str] = []
        try:
            top = self._folder_path(path)
            is_wanted = _glob_matcher(glob, top) if glob else lambda path: True
            search = {"pattern": pattern, "path": top, "glob": _names_only(glob or ""), "literal": True}
            matches = self._matches(search, is_wanted, remarks)
            most = None if max_count is None else max(max_count, 0)
            found = list(islice(matches, most))
            has_more = next(matches, None) is not None
        except CarrelError as error:
            return protocol.GrepResult(error=_explain(error))
        not_searched = "\n".join(remarks[:_MOST_REMARKS])
        return protocol.GrepResult(error=not_searched or None, matches=found, truncated=has_more)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[protocol.FileUploadResponse]:
        responses = [protocol.FileUploadResponse(path) for path, _ in files]
        for response, (path, content) in zip(responses, files, strict=True):
            try:
                self._session.upload(self._path_to_upload(path), content)
            except CarrelError as error:
                response.error = _TRANSFER_ERRORS.get(error.code) or _explain(error)
        return responses

    def download_files(self, paths: list[str]) -> list[protocol.FileDownloadResponse]:
        responses = [protocol.FileDownloadResponse(path) for path in paths]
        for response in responses:
            try:
                response.content = self._session.read_bytes(self._file_path(response.path))
            except CarrelError as error:
                response.error = _TRANSFER_ERRORS.get(error.code) or _explain(error)
        return responses

    def _read_lines(self, path: str, offset: int, limit: int) -> protocol.ReadResult:
        """Read `limit` whole lines, over several pages if need be: the server also cuts a page by its size."""
        page = self._session.read_file(path, offset=offset + 1, limit=limit)
        content = page["content"]
        while page["next_cursor"]:
            lines_left = limit - content.count("\n")
            if lines_left <= 0:
                break
            if len(content) > _MOST_BYTES_READ:
                raise _too_large(path, "Read fewer lines, or grep it.")
            page = self._session.read_file(path, limit=lines_left, cursor=page["next_cursor"])
            content += page["content"]
        if not content and page["total_lines"]:
            return protocol.ReadResult(
                error=f"Line offset {offset} is past the end: the file has {page['total_lines']} lines."
            )
        remarks = "\n".join(remarks_on(page))
        if not content:
            return protocol.ReadResult(file_data=_text_data(remarks))
        if remarks:  # past `end_line`, where deepagents' own backends put theirs
            content = content.removesuffix("\n") + "\n" + remarks
        return protocol.ReadResult(
            file_data=_text_data(content.replace("\r\n", "\n")),
            total_lines=page.get("total_lines"),
            start_line=offset + 1,
            end_line=page["end_line"],
            next_offset=page["end_line"] if page["truncated"] else None,
        )

    def _read_picture(self, path: str) -> protocol.ReadResult:
        """Read a picture at a size that models take, and in the type of its name, which deepagents declares."""
        try:
            result = self._session.read_file(path, view="image")
        except CarrelError as error:
            if error.code not in ("binary_file", "invalid_argument"):
                raise
            return self._read_media(path)  # Carrel cannot open it, which leaves it to the model's API
        content = result["image"]
        named_type = posixpath.splitext(path)[1].lower().replace(".jpg", ".jpeg").removeprefix(".")
        if result["mime_type"] != f"image/{named_type}":
            picture = Image.open(io.BytesIO(base64.b64decode(content))).convert("RGB")
            converted = io.BytesIO()
            # A photo as a PNG in all its colours would be too large.
            (picture.quantize() if named_type == "png" else picture).save(converted, named_type)
            content = base64.b64encode(converted.getvalue()).decode()
        return protocol.ReadResult(file_data={"content": content, "encoding": "base64"})

    def _read_media(self, path: str) -> protocol.ReadResult:
        data = bytearray()
        with closing(self._session.iter_bytes(path)) as chunks:
            for chunk in chunks:
                data += chunk
                if len(data) > _MOST_BYTES_READ:
                    raise _too_large(path, "Ask for a smaller copy. grep searches a PDF of any size.")
        return protocol.ReadResult(
            file_data={"content": base64.b64encode(data).decode(), "encoding": "base64"}
        )

    def _matches(
        self, search: dict[str, Any], is_wanted: Callable[[str], bool], remarks: list[str]
    ) -> Iterator[protocol.GrepMatch]:
        """The matches of a search, in the files that are wanted. What may have been missed is added to `remarks`."""
        is_guess = False
        has_matched = False
        for page in tool_pages(self._session, "search_files", limit=1000, **search):
            is_guess = is_guess or "encoding_guessed" in page
            for file in skipped_in(page, search["path"]):
                may_hold_text = file.get("cause") != "binary" and not _PICTURE.search(file["path"])
                if may_hold_text and is_wanted(file["path"]):
                    remarks.append(f"/{file['path']} was not searched: {file['reason']}")
            for match in page["matches"]:
                if is_wanted(match["path"]):
                    has_matched = True
                    yield protocol.GrepMatch(path="/" + match["path"], line=match["line"], text=match["text"])
        if is_guess and not has_matched:
            remarks.insert(
                0, "No matches, but some file's encoding is a guess. Try the pattern's ASCII part."
            )

    def _file_path(self, path: str) -> str:
        """The workspace's path for one of the agent's.

        deepagents holds its rules against the path as it was typed, so any other way to a file would get past them.
        """
        if not self._exact_paths:
            return _relative(path)
        real = real_path(self._session, _relative(path))
        if _expected_real_path(path) != real:
            raise _not_real_path_error(path, real)
        return real

    def _folder_path(self, path: str | None) -> str:
        """The real path of what is listed or searched. It may end in a slash."""
        top = (path or "").rstrip("/")
        return self._file_path(top) if self._exact_paths else real_path(self._session, _relative(top))

    def _path_to_delete(self, path: str) -> str:
        """The workspace's path to delete. A link is deleted itself, so it does not matter where it leads."""
        try:
            return self._file_path(path.rstrip("/"))
        except CarrelError:
            beside = self._session.list_folder(self._folder_path(posixpath.dirname(path)))
            if any(entry["path"] == _expected_real_path(path) for entry in beside):
                return _relative(path)
            raise

    def _path_to_upload(self, path: str) -> str:
        """The workspace's path to upload to. An upload keeps its spelling, so it never lands on a look-alike."""
        if self._exact_paths:
            real = real_path(self._session, _relative(path))
            if plain_spelling(_expected_real_path(path)) != plain_spelling(real):
                raise _not_real_path_error(path, real)
        return _relative(path)


def _glob_matcher(pattern: str, top: str) -> Callable[[str], bool]:
    """deepagents' own globs, which hide dotfiles and start at `top`, as a test of the server's paths."""
    try:
        matches = compile_grep_include_glob(pattern)
    except InvalidGlobPatternError as error:
        raise CarrelError(
            "invalid_pattern", f"{error}.", "Write it like `*.md` or `drafts/**/*.txt`."
        ) from None

    def is_wanted(path: str) -> bool:
        if path == top:  # a single file was named
            return matches(posixpath.basename(path))
        return matches(path.removeprefix(top + "/"))

    return is_wanted


def _relative(path: str) -> str:
    return path.lstrip("/") or "."


def _expected_real_path(path: str) -> str:
    """What the real path must be. A relative path comes from the host, since the tools make each absolute."""
    if path.startswith("/"):
        return path.removeprefix("/") or "."
    return posixpath.normpath(path)


def _not_real_path_error(path: str, real: str) -> CarrelError:
    return CarrelError(
        "invalid_path",
        f"{quoted(path)} is a link or another spelling of {quoted('/' + real)}. Nothing was read or changed.",
        "Give that path exactly.",
    )


def _names_only(pattern: str) -> str | None:
    """The glob's last name, if both dialects read it alike, so that the server sends less."""
    name = posixpath.basename(pattern)
    return name if _PLAIN_GLOB.fullmatch(name) else None


def _file_info(entry: Entry) -> protocol.FileInfo:
    is_dir = entry["type"] == "directory"
    path = f"/{entry['path']}/" if is_dir else f"/{entry['path']}"
    return {"path": path, "is_dir": is_dir, "size": entry["size"], "modified_at": entry["modified_at"]}


def _text_data(content: str) -> protocol.FileData:
    return {"content": content, "encoding": "utf-8"}


def _too_large(path: str, hint: str) -> CarrelError:
    return CarrelError(
        "too_large", f"Reading {quoted(path)} gives more than {_MOST_BYTES_READ >> 20} MiB.", hint
    )


def _explain(error: CarrelError) -> str:
    """The error, naming the tools and arguments that this model has."""
    detail = error.detail
    hint = error.hint
    if error.argument == "old_text":
        detail = error.detail_with("`old_string`")
    if error.code == "no_match":
        detail = "`old_string` was not found in the file. Nothing was changed."
    elif error.code == "invalid_argument" and error.argument == "old_text":
        hint = "Give the text to replace, or use write_file with the whole text."
    elif error.code == "is_directory":
        hint = "Name a file in it. ls shows what it holds."
    elif "similar_paths" in error.extra:  # they are left out, since a rule may hide them
        hint = "ls shows what a folder holds."
    return f"{error.code}: {detail} {hint}"
