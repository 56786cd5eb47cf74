"""The container of backups, exports and Cursor packs: a POSIX tar stream that says what it is and checks itself.

    carrel.json      the kind, its format number, and what the writer wants known first
    ...              the writer's members, in the writer's order
    carrel.digest    the XXH3-128 of every byte before it. It finds damage, and is no signature

`members.py` has the types, `writer.py` and `reader.py` the two directions, and `headers.py` tar's own blocks.
Neither direction seeks or holds a member whole, and both run on Windows too.
"""

from carrel.container.members import Kind, Member, bytes_member, file_member, json_member
from carrel.container.reader import ContainerReader
from carrel.container.writer import container_bytes

__all__ = [
    "ContainerReader",
    "Kind",
    "Member",
    "bytes_member",
    "container_bytes",
    "file_member",
    "json_member",
]
