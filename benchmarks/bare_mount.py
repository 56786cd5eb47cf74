"""More of the floor (`bare.py`), for the group `gluster`: the least file work that each call could do, durably.

These take no lock and keep no history, so two of them at once could lose a change. Those for many files go through
their folder's descriptor, since each name on a path costs a round trip.
"""

import os

from fastapi import Response

from benchmarks.bare import ROOT, Arguments, _json, app, write
from carrel.disk import open_folder, sync_folder

_PASSAGES = 5
_SMALL_FILE_BYTES = 64 << 10


@app.post("/append")
def append(arguments: Arguments) -> Response:
    fd = os.open(f"{ROOT}/{arguments.path}", os.O_WRONLY | os.O_APPEND)
    size = os.write(fd, arguments.content.encode())
    os.fsync(fd)
    os.close(fd)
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


@app.post("/list-within")
def list_within(arguments: Arguments) -> Response:
    with open_folder(f"{ROOT}/{arguments.path}") as folder:
        sizes = {name: os.lstat(name, dir_fd=folder).st_size for name in sorted(os.listdir(folder))}
    return _json(
        {"entries": [{"path": f"{arguments.path}/{name}", "size": size} for name, size in sizes.items()]}
    )


@app.post("/search-within")
def search_within(arguments: Arguments) -> Response:
    wanted = arguments.pattern.encode()
    with open_folder(f"{ROOT}/{arguments.path}") as folder:
        names = [name for name in sorted(os.listdir(folder)) if wanted in _read(folder, name)]
    return _json({"matches": [{"path": f"{arguments.path}/{name}"} for name in names]})


@app.post("/passages")
def passages(arguments: Arguments) -> Response:
    """What an index needs, if it is to be trusted: a look at each file's times, and a read of the best few."""
    with open_folder(f"{ROOT}/{arguments.path}") as folder:
        names = os.listdir(folder)
        newest = max(os.lstat(name, dir_fd=folder).st_mtime for name in names)
        texts = [_read(folder, name).decode() for name in names[:_PASSAGES]]
    return _json({"newest": newest, "passages": texts})


@app.post("/fork")
def fork(arguments: Arguments) -> Response:
    """Copy a folder's files, with their modes and times, to a new folder with the name in `content`."""
    os.mkdir(f"{ROOT}/{arguments.content}")
    with (
        open_folder(f"{ROOT}/{arguments.path}") as source,
        open_folder(f"{ROOT}/{arguments.content}") as target,
    ):
        for name in os.listdir(source):
            status = os.lstat(name, dir_fd=source)
            fd = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, status.st_mode, dir_fd=target)
            os.write(fd, _read(source, name))
            os.utime(fd, ns=(status.st_atime_ns, status.st_mtime_ns))
            os.fsync(fd)
            os.close(fd)
        os.fsync(target)
    sync_folder(ROOT)
    return _json({})


def _read(folder: int, name: str) -> bytes:
    """All of a small file."""
    fd = os.open(name, os.O_RDONLY, dir_fd=folder)
    try:
        return os.read(fd, _SMALL_FILE_BYTES)
    finally:
        os.close(fd)
