"""The tree of names under a `Plan`: a workspace's files with a call's own changes laid over them.

The tree starts as only the root. A name is looked up on disk the first time that it is asked for, and is a `Node`
from then on. Removing and attaching nodes changes the tree and never the disk.
"""

import os
from collections.abc import Iterable, Iterator

from carrel.change.paths import with_ancestors
from carrel.change.plan_nodes import Node, Slot
from carrel.files.folder_cache import cached_folder
from carrel.jail import Jail, Kind
from carrel.jail.walk import visible_part


class PlanTree:
    """The planned tree. It holds only what the jail's scope shows, and refuses a change that the scope forbids."""

    def __init__(self, jail: Jail) -> None:
        self.jail = jail
        self.root = Node("directory", ".")
        self.changed_folders: set[Node] = set()
        self.edits = 0
        """Grows whenever the tree, or what a node is to become, is changed."""
        self._on_disk: dict[str, Node] = {}

    def node(self, path: str) -> Node | None:
        """The node that is going to be at a path."""
        if path in ("", "."):
            return self.root
        node = self.root
        for name in path.split("/"):
            child = self._child(node, name)
            if child is None:
                return None
            node = child
        return node

    def children(self, folder: Node) -> dict[str, Node]:
        """All that a folder is going to hold, by name."""
        if folder.kind == "directory" and folder.origin and not folder.is_listed:
            with self.jail.folder_at(folder.origin) as opened:
                listed = visible_part(cached_folder(opened.folder), _prefix_of(folder), self.jail.scope)
            for name in listed.names:
                self.add_from_disk(folder, name, listed.kinds.get(name, "file"))
            folder.is_listed = True
        return folder.children

    def add_from_disk(self, folder: Node, name: str, kind: Kind) -> Node | None:
        """Tell the tree of a name that a folder has on disk. Returns what the plan has under that name."""
        if name not in folder.children and name not in folder.absent:
            origin = _prefix_of(folder) + name
            folder.children[name] = self._on_disk[origin] = Node(kind, origin, Slot(folder, name))
        return folder.children.get(name)

    def holds_anything(self, path: str) -> bool:
        node = self.node(path)
        return bool(node and self.children(node))

    def count_missing_folders(self, path: str) -> int:
        """How many folders would have to be made for a file at this path."""
        return sum(self.node(folder) is None for folder in with_ancestors(path)[:-1])

    def blocking(self, path: str) -> str | None:
        """The path of a file or link that lies where this path needs a folder, if there is one."""
        for folder in with_ancestors(path)[:-1]:
            node = self.node(folder)
            if node and node.kind != "directory":
                return folder
        return None

    def remove(self, path: str) -> Node:
        """Take the node at a path out of the tree, and return it. `attach` can put it elsewhere."""
        folder = self._folder_for(path)
        name = os.path.basename(path)
        self._child(folder, name)
        folder.absent.add(name)
        return folder.children.pop(name)

    def attach(self, path: str, node: Node) -> None:
        """Put a node at a path that is free. Missing folders are made."""
        self._folder_for(path).children[os.path.basename(path)] = node

    def walk(
        self, top: Node | None = None, path: str = "", *, whole: bool = False
    ) -> Iterator[tuple[str, Node]]:
        """The paths and nodes from `top` down, each folder before what it holds. `path` is the path of `top`.

        It gives only the nodes that the tree has already. With `whole`, it lists each folder on disk too.
        """
        stack = [(path, top or self.root)]
        while stack:
            path, node = stack.pop()
            if node is not self.root:
                yield path, node
            children = self.children(node) if whole else node.children
            for name in sorted(children, reverse=True):
                stack.append((f"{path}/{name}" if path else name, children[name]))

    def on_disk(self) -> Iterable[Node]:
        """Every node that has been found on disk, whether it stays or not."""
        return self._on_disk.values()

    def node_on_disk(self, path: str) -> Node | None:
        """The node for what is at a path on disk, if that has been looked up."""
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
                    return self.add_from_disk(folder, name, location.kind)
        return folder.children.get(name)

    def _folder_for(self, path: str) -> Node:
        """The folder that a path is about to change in, which is made if need be."""
        self.jail.scope.require_writable(path)
        self.edits += 1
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
