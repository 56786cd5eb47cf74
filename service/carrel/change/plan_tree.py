"""A workspace's files with a call's own changes laid over them. It is read from the disk as it is asked about."""

import os
from collections.abc import Iterable, Iterator

from carrel.change.change_log import with_ancestors
from carrel.change.plan_nodes import Node, Slot
from carrel.files.folder_cache import cached_folder
from carrel.jail import Jail, Kind
from carrel.jail.walk import shown_of


class Tree:
    """It holds only what the jail's scope shows, and refuses at once a change that the scope does not allow."""

    def __init__(self, jail: Jail) -> None:
        self.jail = jail
        self.root = Node("directory", ".")
        self.changed_folders: set[Node] = set()
        self._on_disk: dict[str, Node] = {}

    def node(self, path: str) -> Node | None:
        node: Node | None = self.root
        for name in path.split("/") if path not in ("", ".") else ():
            node = self._child(node, name) if node else None
        return node

    def children(self, folder: Node) -> dict[str, Node]:
        """All that it is going to hold."""
        if folder.kind == "directory" and folder.origin and not folder.is_listed:
            with self.jail.folder_at(folder.origin) as at:
                listed = shown_of(cached_folder(at.folder), _prefix_of(folder), self.jail.scope)
            for name in listed.names:
                self.notice(folder, name, listed.kinds.get(name, "file"))
            folder.is_listed = True
        return folder.children

    def notice(self, folder: Node, name: str, kind: Kind) -> Node | None:
        """The disk has this in a folder. Returns what the plan has under that name."""
        if name not in folder.children and name not in folder.absent:
            origin = _prefix_of(folder) + name
            folder.children[name] = self._on_disk[origin] = Node(kind, origin, Slot(folder, name))
        return folder.children.get(name)

    def holds_anything(self, path: str) -> bool:
        node = self.node(path)
        return bool(node and self.children(node))

    def count_missing_folders(self, path: str) -> int:
        return sum(self.node(folder) is None for folder in with_ancestors(path)[:-1])

    def blocking(self, path: str) -> str | None:
        """What is no folder, where this path needs one."""
        for folder in with_ancestors(path)[:-1]:
            node = self.node(folder)
            if node and node.kind != "directory":
                return folder
        return None

    def remove(self, path: str) -> Node:
        """Returns what was there, which `attach` can put elsewhere."""
        folder = self._folder_for(path)
        name = os.path.basename(path)
        self._child(folder, name)
        folder.absent.add(name)
        return folder.children.pop(name)

    def attach(self, path: str, node: Node) -> None:
        """Its name must be free. The folders that it lacks are made."""
        self._folder_for(path).children[os.path.basename(path)] = node

    def walk(
        self, top: Node | None = None, path: str = "", *, whole: bool = False
    ) -> Iterator[tuple[str, Node]]:
        """All that has been read or made, or the `whole` of it, each folder before what it holds."""
        ahead = [(path, top or self.root)]
        while ahead:
            path, node = ahead.pop()
            if node is not self.root:
                yield path, node
            children = self.children(node) if whole else node.children
            for name in sorted(children, reverse=True):
                ahead.append((f"{path}/{name}" if path else name, children[name]))

    def on_disk(self) -> Iterable[Node]:
        """All that has been looked at, whether it stays or not."""
        return self._on_disk.values()

    def node_on_disk(self, path: str) -> Node | None:
        return self._on_disk.get(path)

    def slots(self) -> dict[Node, Slot]:
        """Where each node is going to be."""
        slots = {}
        folders = [self.root]
        for folder in folders:
            for name, child in folder.children.items():
                slots[child] = Slot(folder, name)
                if child.children:
                    folders.append(child)
        return slots

    def _child(self, folder: Node, name: str) -> Node | None:
        is_known = name in folder.children or name in folder.absent or folder.is_listed
        if not is_known and folder.kind == "directory" and folder.origin:
            with self.jail.locate_if_possible(_prefix_of(folder) + name) as location:
                if location and location.kind:
                    return self.notice(folder, name, location.kind)
        return folder.children.get(name)

    def _folder_for(self, path: str) -> Node:
        """The folder that a path is about to change in, which is made if need be."""
        self.jail.scope.require_writable(path)
        folder = self.root
        for name in path.split("/")[:-1]:
            if self._child(folder, name) is None:
                self.changed_folders.add(folder)
                folder.children[name] = Node("directory", is_implied=True)
            folder = folder.children[name]
        self.changed_folders.add(folder)
        return folder


def _prefix_of(folder: Node) -> str:
    return "" if folder.origin == "." else f"{folder.origin}/"
