"""Clients that make mixed calls and remember what they were promised, for the soak and the backup's test.

Several share each workspace. Each has files of its own, and all append to one log and overwrite one
file. A call that ends in 503 may or may not have happened, so both outcomes stay possible.
"""

import hashlib
import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import httpx

_CLIENTS_IN_A_CASE = 4
_FILES = 6
_LOG = "log.txt"
CONTESTED = "contested.txt"


def version_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def sealed(label: str, lines: int) -> bytes:
    """Content that ends in its own digest, so that a torn copy shows."""
    body = f"{label}\n".encode() * lines
    return body + version_of(body).encode()


def is_whole(content: bytes) -> bool:
    return version_of(content[:-32]).encode() == content[-32:]


def make_clients(
    http: httpx.Client, token: str, count: int, seed: int, kind: type["Client"] | None = None
) -> list["Client"]:
    def post(url: str, body: dict[str, Any]) -> Any:
        return (
            http.post(url, json=body, headers={"Authorization": f"Bearer {token}"}).raise_for_status().json()
        )

    cases = [post("/v1/cases", {"title": f"Load {at}"}) for at in range(0, count, _CLIENTS_IN_A_CASE)]
    sessions = [
        post("/v1/sessions", {"case_id": cases[at // _CLIENTS_IN_A_CASE]["id"]}) for at in range(count)
    ]
    kind = kind or Client
    return [kind(http, token, session, f"client-{at}", seed) for at, session in enumerate(sessions)]


class Client:
    def __init__(self, http: httpx.Client, token: str, session: dict[str, Any], name: str, seed: int) -> None:
        self.http = http
        self.name = name
        self.root = Path(session["workspace_path"])
        self._headers = {"Authorization": f"Bearer {token}"}
        self.session_url = f"/v1/sessions/{session['id']}"
        self.workspace_id = session["workspace_id"]
        self._workspace = f"/v1/workspaces/{session['workspace_id']}"
        self._chance, self._step = random.Random(f"{seed} {name}"), 0
        self.possible: defaultdict[str, set[bytes | None]] = defaultdict(lambda: {None})
        self.versions: list[tuple[str, str]] = []
        self.lines: list[str] = []
        self.messages: list[str] = []
        self.sessions: list[str] = []
        self.answers: Counter[str] = Counter()
        self.acknowledged = 0
        self.done: Counter[str] = Counter()
        """How many of the rarer calls were acknowledged."""
        self.faults: list[str] = []

    def calls(self) -> dict[Callable[[], object], int]:
        """What it does, and how often."""
        calls = {
            self._write: 20,
            self._put: 6,
            self._edit: 6,
            self._move: 5,
            self._delete: 5,
            self._append: 10,
        }
        return calls | {
            self._contest: 6,
            self._read: 25,
            self._look: 10,
            self._say: 6,
            self._start_session: 1,
        }

    def run(self, stop: threading.Event) -> None:
        calls = self.calls()
        while not stop.is_set():
            self._step += 1
            self._chance.choices(list(calls), list(calls.values()))[0]()

    def check_files(self) -> Iterator[str]:
        """Against the disk itself."""
        for path, possible in self.possible.items():
            if self._on_disk(path) not in possible:
                yield f"{self.root / path} is not what was acknowledged"
        if (file := self.root / CONTESTED).exists() and not is_whole(file.read_bytes()):
            yield f"{file} is torn"
        log = (self.root / _LOG).read_text().splitlines() if self.lines else []
        promised = set(self.lines)
        if [line for line in log if line in promised] != self.lines or len(set(log)) != len(log):
            yield f"{self.root / _LOG} lost, doubled or reordered a line of {self.name}"

    def check_history(self) -> Iterator[str]:
        """Every acknowledged version and message is recorded, and each file's last change is what it holds."""
        changes = self._all(f"{self._workspace}/history")
        for path, version in set(self.versions) - {(change["path"], change["version"]) for change in changes}:
            yield f"History lacks version {version} of {self.root / path}"
        for path in (*self.possible, _LOG, CONTESTED):
            file, last = (
                self.root / path,
                self._get(f"{self._workspace}/history", path=path, page_size=1)["items"],
            )
            if (last[0]["version"] if last else None) != (
                version_of(file.read_bytes()) if file.exists() else None
            ):
                yield f"History disagrees with {file}"
        for lost in set(self.messages) - {
            each["content"] for each in self._all(f"{self.session_url}/messages")
        }:
            yield f"The message {lost!r} is lost"
        for session_id in self.sessions:
            if not Path(self._get(f"/v1/sessions/{session_id}")["workspace_path"], "Notes").is_dir():
                yield f"The folder of {session_id} is lost"

    def changes(self) -> list[Any]:
        """Every change of its workspace, the oldest first."""
        return self._all(f"{self._workspace}/history", after=0)

    def _write(self) -> None:
        path, content = self._own_path(), self._content(self._chance.choice([1, 200, 2000]))
        self._note(path, content, self._tool("write_file", path=path, content=content.decode()))

    def _put(self) -> None:
        """Now and then large enough to be streamed into a draft, and kept as a file."""
        path, content = self._own_path(), self._content(self._chance.choice([50] * 9 + [80_000]))
        self._note(path, content, self._send("PUT", f"{self._workspace}/files/{path}", content=content))

    def _edit(self) -> None:
        path = self._own_path()
        old = self._read(path)
        if old and len(old) < 10_000:
            new = self._content(3)
            texts = {"old_text": old.decode(), "new_text": new.decode(), "expected_version": version_of(old)}
            self._note(path, new, self._tool("edit_file", path=path, **texts))

    def _move(self) -> None:
        source, target = self._own_path(), self._own_path()
        if source != target and (content := self._read(source)):
            answer = self._tool("move_file", source=source, destination=target, overwrite=True)
            self._note(source, None, answer)
            self._note(target, content, answer)
            if answer is None:
                self._settle(content, source, target)

    def _settle(self, content: bytes, source: str, target: str) -> None:
        """A move that was cut off leaves the file at one end. It may go there and back: look in that order."""
        if not any(self._on_disk(path) == content for path in (source, target, source)):
            self.faults.append(f"A move that was cut off lost {self.root / source}")

    def _delete(self) -> None:
        if self._read(path := self._own_path()):
            self._note(path, None, self._tool("delete_file", path=path))

    def _append(self) -> None:
        line = f"{self.name} {self._step}"
        if answer := self._tool("write_file", path=_LOG, content=f"{line}\n", mode="append"):
            self.lines.append(line)
            self._acknowledge(_LOG, answer)

    def _contest(self) -> None:
        if answer := self._tool("write_file", path=CONTESTED, content=self._content(500).decode()):
            self._acknowledge(CONTESTED, answer)
        answer = self._send("GET", f"{self._workspace}/files/{CONTESTED}", also=404)
        if answer and answer.is_success and not is_whole(answer.content):
            self.faults.append(f"A read of {self.root / CONTESTED} was torn")

    def _read(self, path: str | None = None) -> bytes | None:
        path = path or self._own_path()
        if (answer := self._send("GET", f"{self._workspace}/files/{path}", also=404)) is None:
            return None
        content = answer.content if answer.is_success else None
        if content not in self.possible[path]:
            self.faults.append(f"A read of {self.root / path} gave what was never written, or was replaced")
        self.possible[path] = {content}
        return content

    def _look(self) -> None:
        if self._chance.random() < 0.7:
            self._tool("list_files", recursive=True)
        else:
            self._tool("search_files", pattern=rf"{self.name} \d+7$", limit=5)

    def _say(self) -> None:
        text = f"{self.name} {self._step}"
        if self._send("POST", f"{self.session_url}/messages", json={"role": "user", "content": text}):
            self.messages.append(text)
            self.acknowledged += 1

    def _start_session(self) -> None:
        if answer := self._send("POST", "/v1/sessions", json={}):
            self.acknowledged += 1
            if self._chance.random() < 0.5:
                self.sessions.append(answer.json()["id"])
            else:  # nginx sends a DELETE again if a replica died over it
                self._send("DELETE", f"/v1/sessions/{answer.json()['id']}", also=404)

    def _on_disk(self, path: str) -> bytes | None:
        try:
            return (self.root / path).read_bytes()
        except FileNotFoundError:
            return None

    def _own_path(self) -> str:
        return f"{self.name}/{self._chance.randrange(_FILES)}.txt"

    def _content(self, lines: int) -> bytes:
        return sealed(f"{self.name} {self._step}", lines)

    def _note(self, path: str, content: bytes | None, answer: httpx.Response | None) -> None:
        if answer is None:
            self.possible[path].add(content)
        else:
            self.possible[path] = {content}
            self._acknowledge(path, answer)

    def _acknowledge(self, path: str, answer: httpx.Response) -> None:
        self.acknowledged += 1
        if version := answer.json().get("version"):
            self.versions.append((path, version))

    def _tool(self, name: str, **arguments: Any) -> httpx.Response | None:
        return self._send("POST", f"{self.session_url}/tools/{name}", json=arguments)

    def _send(self, method: str, url: str, also: int = 200, **options: Any) -> httpx.Response | None:
        """None: nobody knows whether it happened. Any refusal but 503, and `also`, is a fault."""
        try:
            answer = self.http.request(method, url, headers=self._headers, **options)
        except httpx.TransportError:  # the replica died halfway through its answer
            self.answers["cut off"] += 1
            return None
        self.answers[str(answer.status_code)] += 1
        if answer.is_success or answer.status_code == also:
            return answer
        if answer.status_code != 503 or answer.json()["code"] != "unavailable":
            self.faults.append(f"{method} {url} gave {answer.status_code}: {answer.text[:300]}")
        time.sleep(0.1)
        return None

    def _get(self, url: str, **query: Any) -> Any:
        return self.http.get(url, params=query, headers=self._headers).raise_for_status().json()

    def _all(self, url: str, **query: Any) -> list[Any]:
        pages = [self._get(url, page_size=1000, **query)]
        while pages[-1]["has_more"]:
            pages.append(self._get(url, page_size=1000, page=len(pages) + 1, **query))
        return [item for page in pages for item in page["items"]]
