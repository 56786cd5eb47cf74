"""The commands of Anthropic's memory tool, carried out on one folder of a workspace.

The model's paths start with `/memories`, which stands for that folder. `anthropic.py` connects these commands to the
SDK, which this module does not need.
"""

import posixpath
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from carrel.client.errors import InvalidRequestError, NotFoundError
from carrel.client.real_paths import async_real_path, is_listing_of_file
from carrel.client.remarks import remarks_on
from carrel.client.session import AsyncSession
from carrel.client.types import Skipped
from carrel.errors import quoted

_ROOT = "/memories"
_TO_THE_END = -1  # as the last line of a `view_range`


class Memories:
    """The commands, each returning the text for the model. An argument typed `Any` is the model's, unchecked."""

    def __init__(self, session: AsyncSession, folder: str) -> None:
        self._session = session
        self._folder = posixpath.normpath(folder.replace("\\", "/").strip("/"))

    async def view(self, path: Any, view_range: Any) -> str:
        """A folder two levels deep, or a file's lines. The wording is what the model was trained on."""
        target = await self._locate(path)
        try:
            found = await self._session.call_tool("list_files", {"path": target, "limit": 1})
        except NotFoundError:
            if target != self._folder:
                raise
            # The first view comes before any write, and a read-only token cannot make the folder.
            await self._session.call_tool("list_files", {"limit": 1})  # or is the session itself gone?
            return _listing_text(path, [])
        if is_listing_of_file(found):
            return await self._view_file(path, target, view_range)
        return await self._view_folder(path, found["path"])

    async def create(self, path: Any, text: Any) -> str:
        result = await self._session.write_file(
            await self._locate(path, allow_root=False), text, mode="create"
        )
        return "\n".join([f"File created successfully at: {path}", *remarks_on(result)])

    async def str_replace(self, path: Any, old: Any, new: Any) -> str:
        result = await self._session.edit_file(await self._locate(path), old, "" if new is None else new)
        return "\n".join(["The memory file has been edited.", result["diff"], *remarks_on(result)])

    async def insert(self, path: Any, after: Any, text: Any) -> str:
        target = await self._locate(path)
        content = await self._session.read_text(target)
        lines = _lines(content)
        if not (isinstance(text, str) and str(after).isdecimal() and int(after) <= len(lines)):
            raise _invalid(
                "`insert_line` or `insert_text` is missing or out of range.",
                f"Give the text, and the line that it is to follow: 0 to {len(lines)}.",
            )
        lines.insert(int(after), text.rstrip("\r\n"))
        if content:  # an edit keeps the encoding and line ends, and refuses if these lines have changed
            remarks = remarks_on(await self._session.edit_file(target, content, "\n".join(lines) + "\n"))
        else:
            remarks = remarks_on(await self._session.write_file(target, lines[0] + "\n", mode="append"))
        return "\n".join([f"The file {path} has been edited.", *remarks])

    async def delete(self, path: Any) -> str:
        await self._session.delete_file(
            await self._locate(path, allow_root=False, follow=False), recursive=True
        )
        return f"Successfully deleted {path}"

    async def rename(self, old: Any, new: Any) -> str:
        source = await self._locate(old, allow_root=False, follow=False)
        destination = await self._locate(new, allow_root=False, follow=False)
        await self._session.move_file(source, destination)
        return f"Successfully renamed {old} to {new}"

    async def clear(self) -> str:
        with suppress(NotFoundError):
            entries = [entry async for entry in self._session.list_folder(self._folder)]
            for entry in entries:
                await self._session.delete_file(entry["path"], recursive=True)
        return "All memory cleared"

    async def _view_folder(self, path: str, top: str) -> str:
        lines = []
        skipped: list[Skipped] = []
        async for entry in self._session.list_files(top, pattern="{*,*/*}", on_skipped=skipped.append):
            below = entry["path"].removeprefix(top + "/")
            is_hidden = any(name.startswith(".") for name in below.split("/"))
            if is_hidden:
                continue
            line = f"{_human_size(entry['size'])}\t{path.rstrip('/')}/{below}"
            if entry["type"] == "directory":
                line += "/"
            if "description" in entry:
                line += f"\t{entry['description']}"
            lines.append(line)
        for folder in skipped:
            lines.append(f"[{folder['path'].removeprefix(top + '/')} was not listed: {folder['reason']}]")
        return _listing_text(path, lines)

    async def _view_file(self, path: str, target: str, view_range: Any) -> str:
        first, last = _parse_view_range(view_range)
        limit = None if last == _TO_THE_END else last - first + 1
        page = await self._session.read_file(target, offset=first, limit=limit)
        if not page["content"] and page["total_lines"]:
            raise _invalid(
                f"{quoted(path)} has only {page['total_lines']} lines.", "Start `view_range` in it."
            )
        lines = [f"{number:6}\t{line}" for number, line in enumerate(_lines(page["content"]), first)]
        if page["truncated"] and not page["content"].endswith("\n"):
            lines.append(f"[Line {page['end_line']} is too long, and was cut.]")
        if page["truncated"] and page["end_line"] != last:
            lines.append(f"[There is more. To go on, pass view_range=[{page['end_line'] + 1}, {last}].]")
        return "\n".join([f"Here's the content of {path} with line numbers:", *lines, *remarks_on(page)])

    async def _locate(self, path: Any, *, allow_root: bool = True, follow: bool = True) -> str:
        """The workspace's path for one of the model's. With `follow` off, a link at its end may lead anywhere."""
        plain = posixpath.normpath(path.replace("\\", "/")) if isinstance(path, str) else ""
        if plain.startswith(_ROOT + "/") or (allow_root and plain == _ROOT):
            target = self._folder + plain.removeprefix(_ROOT)
            if await self._stays_inside(target if follow else posixpath.dirname(target)):
                return target
        raise InvalidRequestError(
            "invalid_path",
            f"{quoted(str(path))} is not inside {_ROOT}.",
            f"Give a path such as {_ROOT}/notes.md.",
        )

    async def _stays_inside(self, target: str) -> bool:
        """A link in the folder may lead to the rest of the workspace."""
        if self._folder in (".", target):
            return True
        top = await async_real_path(self._session, self._folder)
        real = await async_real_path(self._session, target)
        return PurePosixPath(real).is_relative_to(top)


def _parse_view_range(view_range: Any) -> tuple[int, int]:
    with suppress(TypeError, ValueError):
        first, last = map(int, view_range or (1, _TO_THE_END))
        first = max(first, 1)
        if last == _TO_THE_END or last >= first:
            return first, last
    raise _invalid(
        "`view_range` is not a first and a last line.", "Write it like [1, 20], or [21, -1] for the rest."
    )


def _lines(content: str) -> list[str]:
    return content.replace("\r\n", "\n").removesuffix("\n").split("\n") if content else []


def _listing_text(path: str, lines: list[str]) -> str:
    heading = f"Here're the files and directories up to 2 levels deep in {path}, excluding hidden items:"
    return "\n".join([heading, f"0B\t{path}", *lines])


def _human_size(size: int) -> str:
    """A size as `ls -h` prints it, such as `512B` or `1.5K`."""
    amount = float(size)
    for unit in "BKMG":
        if amount < 1024 or unit == "G":
            break
        amount /= 1024
    return f"{amount:.1f}".removesuffix(".0") + unit


def _invalid(detail: str, hint: str) -> InvalidRequestError:
    return InvalidRequestError("invalid_argument", detail, hint)
