"""Pictures over MCP, where `read_file` answers with the picture itself, scaled down if it is too large for clients."""

import base64
import io
import os
from typing import Any, NamedTuple

from carrel import images
from carrel.errors import CarrelError, quoted
from carrel.files.versions import unquoted_version, version_of
from carrel.history.earlier_versions import open_file
from carrel.jail import OpenFile
from carrel.processes import ChildLostError, ProcessMessage, ProcessPool
from carrel.tools.name_escapes import escape
from carrel.tools.tool import ToolResult
from carrel.workspaces.access import Workspace

MOST_BYTES = 750_000
"""The largest picture that is sent. In base64 that is a million characters."""
_LONGEST_SIDE = 8000  # Anthropic's API refuses a longer one, and with it the rest of the conversation
_HEAD_BYTES = 512

_scalers = ProcessPool(
    "carrel.mcp.picture_scaler", "a picture scaler", niceness=5, idle_seconds=0, most_at_once=2
)


class Picture(NamedTuple):
    """A picture that is ready to be sent."""

    facts: dict[str, Any]
    """The call's structured result: the path, type, size and version, and any scaling."""
    data: str
    """In base64."""


def picture_asked_for(workspace: Workspace, values: dict[str, Any]) -> Picture | None:
    """The picture that these arguments of `read_file` ask for. None for any other file, or if they ask for its text."""
    if values.get("view") in ("text", "outline") or values["cursor"]:
        return None
    with open_file(workspace, values["path"], values["version"]) as (path, file):
        head = os.pread(file.fd, _HEAD_BYTES, 0)
        media_type = images.image_type(head)
        if media_type is None or b"\0" not in head:  # a text may well start with "GIF89a"
            return None
        version = unquoted_version(values["version"]) if values["version"] else version_of(file)
        facts = {"path": path, "mime_type": media_type, "size": file.stat.st_size, "version": version}
        if media_type in images.MODELS_TAKE and file.stat.st_size <= MOST_BYTES:
            data = file.read()
            if _longest_side(data) <= _LONGEST_SIDE:
                return Picture(facts, base64.b64encode(data).decode())
        smaller = _scale_down(path, file, workspace.store.settings.document_seconds)
        return Picture(facts | smaller.facts, smaller.data)


def caption(facts: ToolResult) -> str:
    """The text that a model reads beside the picture."""
    summary = (
        f"{escape(facts['path'])} ({facts['mime_type']}, {facts['size']} bytes, version {facts['version']})"
    )
    if "scaled_to" not in facts:
        return summary
    sizes = f"{facts['scaled_from']} pixels, and is shown as a still copy scaled to {facts['scaled_to']}"
    return f'{summary}\n[The picture has {sizes}. view="text" reads the words in the original.]'


def _longest_side(data: bytes) -> int:
    """The longer side in pixels, by the header alone. 0 if Pillow cannot tell, which leaves it to the client."""
    from PIL import Image

    try:
        return max(Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP")).size)
    except Image.DecompressionBombError:
        return _LONGEST_SIDE + 1
    except (OSError, ValueError):
        return 0


def _scale_down(path: str, file: OpenFile, seconds: float) -> Picture:
    """Make a smaller copy in a child process, so that no picture can take the worker's memory, or crash it."""
    job = ProcessMessage({"most_bytes": MOST_BYTES, "seconds": seconds}, files=[file.fd])
    try:
        answer = _scalers.run(job, seconds)
    except (TimeoutError, ChildLostError):
        answer = ProcessMessage({"refusal": "too_large"})
    if refusal := answer.body.get("refusal"):
        fault = "is too large to scale down" if refusal == "too_large" else "is damaged"
        raise CarrelError(refusal, f"The picture {quoted(path)} {fault}.", "Ask the user for another copy.")
    (data,) = answer.payloads
    return Picture(answer.body, base64.b64encode(data).decode())
