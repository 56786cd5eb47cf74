"""More of the floor (`bare.py`), for the group `gluster`: the least file work that each call could do, durably.

These take no lock and keep no history, so two of them at once could lose a change.
"""

import os
import shutil
from pathlib import Path

from fastapi import Response

from benchmarks.bare import ROOT, Arguments, _entries, _json, app, write
from carrel.durable import sync_folder

_PASSAGES = 5


@app.post("/append")
def append(arguments: Arguments) -> Response:
    with open(f"{ROOT}/{arguments.path}", "ab", buffering=0) as file:
        size = file.write(arguments.content.encode())
        os.fsync(file.fileno())
    return _json({"size": size})


@app.post("/edit")
def edit(arguments: Arguments) -> Response:
    with open(f"{ROOT}/{arguments.path}", "rb", buffering=0) as file:
        text = file.read().decode()
    return write(Arguments(path=arguments.path, content=text.replace(arguments.pattern, arguments.content)))


@app.post("/move")
def move(arguments: Arguments) -> Response:
    os.rename(f"{ROOT}/{arguments.path}", f"{ROOT}/{arguments.content}")
    sync_folder(os.path.dirname(f"{ROOT}/{arguments.path}"))
    return _json({})


@app.post("/delete")
def delete(arguments: Arguments) -> Response:
    os.unlink(f"{ROOT}/{arguments.path}")
    sync_folder(os.path.dirname(f"{ROOT}/{arguments.path}"))
    return _json({})


@app.post("/passages")
def passages(arguments: Arguments) -> Response:
    """What an index needs, if it is to be trusted: a look at each file's times, and a read of the best few."""
    entries = _entries(arguments.path)
    newest = max(entry.stat(follow_symlinks=False).st_mtime for entry in entries)
    return _json({"newest": newest, "passages": [Path(entry).read_text() for entry in entries[:_PASSAGES]]})


@app.post("/fork")
def fork(arguments: Arguments) -> Response:
    """Copy a folder to the name in `content`."""
    target = f"{ROOT}/{arguments.content}"
    shutil.copytree(f"{ROOT}/{arguments.path}", target, copy_function=_copy_durably)
    sync_folder(target)
    sync_folder(os.path.dirname(target))
    return _json({})


def _copy_durably(source: str, target: str) -> None:
    with open(source, "rb", buffering=0) as original, open(target, "xb", buffering=0) as copy:
        status = os.fstat(original.fileno())
        copy.write(original.read(status.st_size))
        os.fchmod(copy.fileno(), status.st_mode)
        os.utime(copy.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
        os.fsync(copy.fileno())
