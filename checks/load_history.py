"""The soak's client, which adds forks, undos and scripts to the calls of `load.py`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from checks.load import CONTESTED, Client, is_whole

_SCRIPT = """
for path in {paths!r}:
    with open(path, "w") as file:
        file.write({text!r})
"""


class HistoryClient(Client):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._forks: dict[Path, dict[str, bytes | None]] = {}
        """For each fork's folder, this client's files as they were then."""

    def calls(self) -> dict[Callable[[], object], int]:
        return super().calls() | {self._undo: 6, self._run_script: 4, self._fork: 1, self._undo_and_fork: 1}

    def check_files(self) -> Iterator[str]:
        yield from super().check_files()
        for root, files in self._forks.items():
            for path, content in files.items():
                file = root / path
                if (file.read_bytes() if file.exists() else None) != content:
                    yield f"{file} is not what its fork was made from"
            if (file := root / CONTESTED).exists() and not is_whole(file.read_bytes()):
                yield f"{file} is torn"

    def _undo(self) -> None:
        """Overwrite or delete a file, and take that back."""
        path = self._own_path()
        old = self._certain_content(path)
        if old and self._chance.random() < 0.5:
            new = None
            answer = self._tool("delete_file", path=path)
        else:
            new = self._content(20)
            answer = self._tool("write_file", path=path, content=new.decode())
        self._note(path, new, answer)
        history = answer and self._send(
            "GET", f"{self._workspace}/history", params={"path": path, "page_size": 1}
        )
        if history:
            (change,) = history.json()["items"]
            undone = self._send("POST", f"{self._workspace}/history/{change['id']}/undo", json={})
            self._note(path, old, undone)
            if undone:
                self.done["undos"] += 1

    def _run_script(self) -> None:
        """Write two files, which must both change or both stay."""
        paths = sorted({self._own_path(), self._own_path()})
        content = self._content(5)
        answer = self._tool("run_script", code=_SCRIPT.format(paths=paths, text=content.decode()))
        for path in paths:
            self._note(path, content, answer)
        if answer:
            self.done["scripts"] += 1
        if len({self._certain_content(path) == content for path in paths}) > 1:
            self.faults.append(f"A script of {self.name} changed only one of {paths} in {self.root}")

    def _fork(self) -> None:
        files = {path: self._certain_content(path) for path in list(self.possible)}
        if answer := self._send("POST", f"{self.session_url}/fork", json={}):
            self._forks[Path(answer.json()["workspace_path"])] = files
            self.done["forks"] += 1

    def _undo_and_fork(self) -> None:
        self._undo()
        self._fork()

    def _read(self, path: str | None = None) -> bytes | None:
        """A read does not wait for a change that was cut off to be reversed, so a change goes first."""
        path = path or self._own_path()
        lines = len(self.lines)
        while len(self.possible[path]) > 1 and len(self.lines) == lines and not self.faults:
            self._step += 1  # which makes its line a new one
            self._append()
        return super()._read(path)

    def _certain_content(self, path: str) -> bytes | None:
        while len(self.possible[path]) > 1 and not self.faults:
            self._read(path)
        return next(iter(self.possible[path]))
