"""Over MCP, `read_file` shows a picture as one, at a size that clients take."""

import base64
import io
import os
from typing import Any, NamedTuple

from carrel import images, queues
from carrel.errors import CarrelError, quoted
from carrel.files.versions import version_of
from carrel.history.earlier_versions import open_file
from carrel.jail import OpenFile
from carrel.processes import Child, receive, send
from carrel.tools.name_escapes import escape
from carrel.tools.tool import Result
from carrel.workspaces.access import Workspace

MOST_BYTES = 750_000
"""A million as base64."""
_LONGEST_SIDE = 8000  # Anthropic's API refuses a longer one, and with it the rest of the conversation
_HEAD = 512
_SCALED_AT_ONCE = 2


class Picture(NamedTuple):
    facts: dict[str, Any]
    data: str
    """In base64."""


def picture_asked_for(workspace: Workspace, values: dict[str, Any]) -> Picture | None:
    """None unless the file is a picture, and these arguments of `read_file` do not ask for its text."""
    if values.get("view") in ("text", "outline") or values["cursor"]:
        return None
    with open_file(workspace, values["path"], values["version"]) as (path, file):
        head = os.pread(file.fd, _HEAD, 0)
        media_type = images.image_type(head)
        if media_type is None or b"\0" not in head:  # a text may well start with "GIF89a"
            return None
        version = values["version"].strip('"') if values["version"] else version_of(file)
        facts = {"path": path, "mime_type": media_type, "size": file.stat.st_size, "version": version}
        if media_type in images.MODELS_TAKE and file.stat.st_size <= MOST_BYTES:
            data = file.read()
            if _longest_side(data) <= _LONGEST_SIDE:
                return Picture(facts, base64.b64encode(data).decode())
        smaller = _scaled(path, file, workspace.store.settings.document_seconds)
        return Picture(facts | smaller["facts"], smaller["data"])


def caption(facts: Result) -> str:
    said = (
        f"{escape(facts['path'])} ({facts['mime_type']}, {facts['size']} bytes, version {facts['version']})"
    )
    if "scaled_to" not in facts:
        return said
    sizes = f"{facts['scaled_from']} pixels, and is shown as a still copy scaled to {facts['scaled_to']}"
    return f'{said}\n[The picture has {sizes}. view="text" reads the words in the original.]'


def _longest_side(data: bytes) -> int:
    """By the header alone. A picture that Pillow cannot make out is left to the client to judge."""
    from PIL import Image

    try:
        return max(Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP")).size)
    except Image.DecompressionBombError:
        return _LONGEST_SIDE + 1
    except (OSError, ValueError):
        return 0


def _scaled(path: str, file: OpenFile, seconds: float) -> dict[str, Any]:
    """In a process of its own, so that no picture can take the worker's memory, or crash it."""
    with queues.turn("pictures", _SCALED_AT_ONCE, "other pictures to be scaled"):
        child = Child("carrel.mcp.picture_scaler")
        child.socket.settimeout(seconds)
        try:
            send(child.socket, {"most_bytes": MOST_BYTES, "seconds": seconds}, [file.fd])
            answer: dict[str, Any] = receive(child.socket)[0]
        except (TimeoutError, ConnectionError):
            answer = {"refusal": "too_large"}
        finally:
            child.end()
    if refusal := answer.get("refusal"):
        fault = "is too large to scale down" if refusal == "too_large" else "is damaged"
        raise CarrelError(refusal, f"The picture {quoted(path)} {fault}.", "Ask the user for another copy.")
    return answer
