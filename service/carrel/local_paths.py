"""Refuses a URL or another machine's `host:path` where a command takes a path on this machine."""

import os
import re
from pathlib import Path

from carrel.errors import CarrelError, quoted

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_HOST = re.compile(r"([^/@:]+@)?([\w.+-]+|\[[0-9A-Fa-f:]+\]):")  # as scp, rsync, restic and rclone write it
_TIME_OF_DAY = re.compile(r"[^/:]*(?<![\d.])\d\d:\d\d")  # `backup-09:30` names no host


def local_path(text: str) -> Path:
    """Turn a path that a person typed into a `Path`, or refuse it if it is not local.

    Without this check, the system would take `s3://bucket` for a folder named `s3:`.
    """
    if _names_another_place(text):
        raise CarrelError(
            "invalid_argument",
            f"{quoted(text)} is not a path on this machine, and nothing else is taken here.",
            "Give a local path, and copy it with another tool. If it is a local name, put ./ in front.",
        )
    return Path(text)


def _names_another_place(text: str) -> bool:
    if text == "-" or _URL.match(text):
        return True
    if os.path.splitdrive(text)[0] or os.path.lexists(text):  # only Windows has drives and shares
        return False
    if text.startswith("\\\\"):  # a Windows share, on another system
        return True
    return bool(_HOST.match(text)) and not _TIME_OF_DAY.match(text)
