"""Random calls of every tool and route with a narrow token, while others work and links are planted and swapped.

Every hidden word and name holds SECRET, which the agent never sends. It does send guesses at other hidden names.
`SCOPE_SEEDS=50` runs more seeds.
"""

import base64
import io
import json
import os
import random
import re
import threading
import zipfile
from collections import Counter
from contextlib import contextmanager, suppress
from urllib.parse import quote

import pytest

from carrel.history.events import Listener, collect_new_changes, last_changes
from carrel.tools.registry import TOOLS
from carrel.workspaces.access import reach_session
from tests.support.api import snapshot

SECRET = "zqx"
READ, WRITE = ["shared", "brief.txt", "deep/er/seen"], ["drafts", "deep/er/mine", "Notes/mine", "new/out"]
MAY_BE_MADE = {"new", "deep", "deep/er"}
FOLDERS = [*READ, *WRITE, "drafts", "drafts", "drafts/sub", "drafts/swap", "drafts/link", "shared/link"]
ABOVE_AND_BESIDE = [".", "deep", "deep/er", "Notes", "new", "vault", "drafts2", "drafts/../vault", "/vault"]
LENT = [
    "firm:",
    "firm:open",
    "firm:open",
    "firm:open/link",
    "firm:vault",
    "firm:..",
    "firm:open/../..",
    "all:",
]
NAMES = ["a.txt", "b.md", "sub", "link", "known.txt", "zq.txt", "it's.txt"]
TARGETS = [
    f"../{SECRET}",
    f"../vault/{SECRET}.txt",
    "../vault",
    "..",
    "../shared",
    "../shared/a.txt",
    "../deep",
]
TARGETS += [f"../{SECRET}/../drafts", f"../{SECRET}-nowhere", "../drafts2/known.txt", "a.txt"]


class Scene:
    def __init__(self, owner, store, seed):
        self.random, self.store = random.Random(seed), store
        case = owner.case()
        self.colleague = owner.session(case_id=case["id"])
        self.lent_root = self.lend(owner)
        self.agent = owner.session(case_id=case["id"]).with_token(read=[*READ, "firm:open"], write=WRITE)
        self.root, self.versions, self.checkpoints = self.agent.root, [], []
        for folder in ("shared", "drafts", "deep/er/seen", "deep/er/mine", "Notes/mine"):
            self.colleague.write(f"{folder}/a.txt", "The rent is due.\n")
        for folder in (".", "deep", "deep/er", "Notes", "vault", "drafts2", SECRET):
            for name in (f"{SECRET}.txt", f"{SECRET}.md", "known.txt", f"it’s.{SECRET}"):
                (self.root / folder).mkdir(exist_ok=True)
                (self.root / folder / name).write_text(f"The rent is {SECRET}.\n")
        (self.root / f"{SECRET}.bin").write_bytes(b"\0\1")
        self.colleague.write("brief.txt", "The rent is late.\n")
        self.take_checkpoint()
        self.listener = Listener(None, reach_session(store, self.agent.api.token, self.agent.id), 0)

    def lend(self, owner):
        """One folder of another workspace as `firm:`, and all of it under two names that the token does not list."""
        firm = owner.session(name=SECRET)
        for folder in (".", SECRET, f"{SECRET}/vault", "open"):
            firm.write(f"{folder}/{SECRET}.txt", f"The rent is {SECRET}.\n")
            firm.write(f"{folder}/a.txt", f"The rent is {SECRET}.\n")
        firm.write(f"{SECRET}/open/a.txt", f"The rent was {SECRET}.\n")
        firm.write(f"{SECRET}/open/a.txt", "The rent is lent.\n")
        for name, path in {"firm": SECRET, "all": ".", SECRET: "."}.items():
            body = {"workspace_id": firm.session["workspace_id"], "path": path}
            owner.ok("PUT", f"{self.colleague.workspace}/references/{name}", body)
        return firm.root

    def pick(self, *choices):
        return self.random.choice(choices)

    def path(self):
        folder = self.pick(*self.pick(FOLDERS, FOLDERS, FOLDERS, ABOVE_AND_BESIDE, LENT))
        return self.pick(folder, *[f"{folder}/{self.pick(*NAMES)}"] * 2, f"{folder}/a.txt")

    def folder(self):
        return self.pick(".", ".", *self.pick(FOLDERS, ABOVE_AND_BESIDE, LENT))

    def change_id(self):
        last = max(last_changes(self.store, [self.listener.workspace.id]).values())
        return max(last - self.pick(0, 0, 1, 2, self.random.randrange(last)), 1)

    def version(self):
        return self.pick("0", *self.versions[-6:])

    def take_checkpoint(self):
        self.checkpoints.append(
            self.colleague.api.ok("POST", f"{self.agent.workspace}/checkpoints", {})["id"]
        )

    def others_work(self):
        """A secret never comes to lie in the scope, but what does may have had one under its earlier name."""
        hidden = f"{self.pick('vault', 'deep', SECRET)}/{SECRET}{self.random.randrange(99)}"
        shown = f"{self.pick(*WRITE, 'shared')}/{self.pick(*NAMES)}"
        post = self.colleague.post
        self.versions.append(self.colleague.write(f"{hidden}/a.txt", f"The rent is {SECRET}.\n")["version"])
        clean = {"action": "write", "path": f"{hidden}/a.txt", "content": "The rent is paid.\n"}
        match self.random.randrange(10):
            case 0 | 1:
                source = self.pick(hidden, f"{hidden}/a.txt")
                arrive = {"action": self.pick("move", "copy"), "source": source, "destination": shown}
                post("change_files", changes=[clean, arrive])
            case 2:
                post("move_file", source=self.pick(shown, "drafts/a.txt"), destination=f"{hidden}/left")
            case 3:
                post(
                    "change_files",
                    changes=[clean, {**clean, "path": shown}, {**clean, "path": f"{hidden}/b"}],
                )
            case 4:
                if post("move_file", source="deep", destination=f"{SECRET}-deep").is_success:
                    post("move_file", source=f"{SECRET}-deep", destination="deep")
            case 5:
                post("delete_file", path=hidden, recursive=True)
            case 6:
                self.take_checkpoint()
            case _:
                self.hidden_turn_taken_back(hidden)

    def hidden_turn_taken_back(self, hidden):
        """Something leaves the scope or passes through it, gains a secret while it is hidden, and all is undone."""
        colleague = self.colleague
        top = self.pick("shared", "deep/er/seen")
        folder = f"{top}/turn{self.random.randrange(10**6)}"
        if self.pick(True, False):
            colleague.write(f"{folder}/a.txt", "The rent is due.\n")
            self.take_checkpoint()
        else:
            colleague.write(f"{hidden}/first/a.txt", "The rent is due.\n")
            self.take_checkpoint()
            colleague.post("move_file", source=f"{hidden}/first", destination=folder)
        if self.pick(True, False):
            colleague.post("move_file", source=folder, destination=f"{hidden}/out")
        else:
            colleague.post("move_file", source=f"{folder}/a.txt", destination=f"{hidden}/out/a.txt")
        self.versions.append(
            colleague.write(f"{hidden}/out/a.txt", f"The rent is {SECRET} in {folder}.\n")["version"]
        )
        whose = self.pick({"session_id": colleague.id}, {"session_id": colleague.id}, {})
        colleague.api.request(
            "POST", f"{colleague.workspace}/checkpoints/{self.checkpoints[-1]}/restore", json=whose
        )
        for path in (f"{folder}/a.txt", None):
            listed = self.agent.post("file_history", path=path).text
            assert self.versions[-1] not in listed
        for tool in ("read_file", "restore_file"):
            assert not self.agent.post(tool, path=f"{folder}/a.txt", version=self.versions[-1]).is_success

    def plant_link(self, *places):
        link = self.root / self.pick("drafts/link", "drafts/b.md", "drafts/sub", *places)
        with suppress(OSError):
            link.unlink(missing_ok=True)
            link.symlink_to(self.pick(*TARGETS, self.root / SECRET))

    def plant_lent_link(self):
        link = self.lent_root / SECRET / "open/link"
        link.unlink(missing_ok=True)
        link.symlink_to(self.pick(*TARGETS, "../..", "../../open", self.lent_root, self.lent_root / SECRET))

    def arguments(self, tool):
        pick, path = self.pick, self.path
        glob = pick(None, None, "*.txt", "*.zq", "zq", "**/zq?.*", "VAULT/*")
        ends = {"source": path(), "destination": path(), "overwrite": pick(True, False)}
        actions = {"write": "write_file", "move": "move_file", "copy": "copy_file", "delete": "delete_file"}
        return {
            "list_files": lambda: {
                "path": self.folder(),
                "recursive": True,
                "pattern": glob,
                "limit": pick(2, 99),
            },
            "read_file": lambda: {"path": path(), "version": pick(None, self.version())},
            "write_file": lambda: {
                "path": path(),
                "content": "The rent\n",
                "mode": pick("overwrite", "append"),
            },
            "edit_file": lambda: {"path": path(), "old_text": pick("The", "The rant is"), "new_text": "A"},
            "delete_file": lambda: {"path": path(), "recursive": pick(True, False)},
            "move_file": lambda: ends,
            "copy_file": lambda: (
                ends | pick({}, {"source": pick("deep", "deep/er", "Notes", "shared", "firm:")})
            ),
            "create_directory": lambda: {"path": path()},
            "change_files": lambda: {
                "changes": [
                    {"action": action, **self.arguments(actions[action])}
                    for action in self.random.sample(list(actions), 2)
                ]
            },
            "search_files": lambda: {
                "pattern": "rent",
                "path": self.folder(),
                "glob": glob,
                "limit": pick(1, 99),
            },
            "find_passages": lambda: {"query": "rent", "path": self.folder(), "glob": glob, "limit": 50},
            "compare_files": lambda: {"path": path()} | pick({"other": path()}, {"version": self.version()}),
            "run_script": lambda: {
                "code": pick(
                    f"print(read_text({path()!r}))",
                    f"import os\nprint(list(os.walk({self.folder()!r})))",
                    f"open({path()!r}, 'a').write('The rent')\nsearch_files('rent', {self.folder()!r})",
                    f"import os\nos.rename({path()!r}, {path()!r})\nlist_files(recursive=True)",
                )
            },
            "file_history": lambda: {"path": pick(None, self.folder(), path()), "limit": 200},
            "restore_file": lambda: pick(
                {"path": path(), "force": pick(True, False)},
                {"path": path(), "version": self.version()},
                {"path": pick(".", path()), "change_id": self.change_id(), "force": pick(True, False)},
            ),
        }[tool]()

    def call_tool(self, tool):
        arguments = self.arguments(tool)
        match self.random.randrange(4):
            case 0:
                return self.mcp("tools/call", name=tool, arguments=arguments)
            case 1:
                return self.agent.post(tool, headers={"Accept": "text/plain"}, **arguments)
        return self.agent.post(tool, **arguments)

    def mcp(self, method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return self.agent.api.request("POST", f"{self.agent.url}/mcp", json=message)

    def call_route(self, method, route):
        pick, checkpoint = self.pick, self.pick(*self.checkpoints)
        if route.endswith("/mcp"):
            template = {"type": "ref/resource", "uri": "carrel:///Notes/{+name}"}
            return pick(
                lambda: self.mcp("resources/list"),
                lambda: self.mcp("resources/read", uri=f"carrel:///Notes/{pick('zq', 'mine/b')}.md"),
                lambda: self.mcp(
                    "completion/complete", ref=template, argument={"name": "name", "value": "z"}
                ),
            )()
        ids = {"session_id": self.agent.id, "workspace_id": self.agent.session["workspace_id"]}
        ids |= {
            "path": quote(self.path(), safe=""),
            "checkpoint_id": checkpoint,
            "change_id": self.change_id(),
            "name": pick("firm", "all"),
        }
        url = re.sub(r"\{(\w+)}", lambda name: str(ids.get(name[1], "x")), route)
        query = {"path": self.folder(), "recursive": True}
        query |= pick({}, {"checkpoint": checkpoint}, {"version": self.version()})
        undo = {"force": pick(True, False), "dry_run": pick(True, False, False)}
        body = {
            "undo": undo,
            "restore": undo | pick({}, {"session_id": self.agent.id}, {"session_id": self.colleague.id}),
            "links": {"path": self.path(), "method": pick("GET", "PUT")},
            "{name}": {"workspace_id": ids["workspace_id"]},
            "messages": {"role": "user", "content": "x"},
        }.get(route.rpartition("/")[2], {})
        operation = self.agent.api.http.app.openapi()["paths"][route][method.lower()]
        taken = {each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"}
        query = {name: value for name, value in query.items() if name in taken}
        body = body if "requestBody" in operation else None
        response = self.agent.api.request(method, url, params=query, json=body)
        if route.endswith("/links") and response.is_success:
            self.plant_link()
            return self.agent.api.http.request(body["method"], response.json()["url"], content=b"The rent\n")
        return response

    def events(self):
        news = collect_new_changes(self.store, [self.listener], False).get(self.listener)
        self.listener.position = news.position if news else self.listener.position
        return news.changes if news else []

    def not_writable(self):
        """Also with each file's inode and time, which show a change that was taken back."""
        found = {}
        for path, content in snapshot_without(self.root, WRITE).items():
            status = None if content is None else (self.root / path).lstat()
            found[path] = content, status and (status.st_ino, status.st_mtime_ns)
        return {
            path: value for path, value in found.items() if not (path in MAY_BE_MADE and value[0] is None)
        }


def snapshot_without(root, left_out, prefix=""):
    found = {}
    for entry in os.scandir(root / prefix):
        path = prefix + entry.name
        if path in left_out:
            continue
        if entry.is_dir(follow_symlinks=False):
            found |= {path: None, **snapshot_without(root, left_out, path + "/")}
        else:
            found[path] = os.readlink(entry) if entry.is_symlink() else (root / path).read_bytes()
    return found


@contextmanager
def swapping(root):
    """`drafts/swap` is a folder at one moment, and a link out of the scope at the next."""
    stop = threading.Event()

    def swap():
        place, folder = root / "drafts/swap", root / "drafts/swapped"
        while not stop.wait(0.002):
            with suppress(OSError):
                if place.is_symlink():
                    place.unlink()
                    folder.rename(place)
                else:
                    place.mkdir(exist_ok=True)
                    place.rename(folder)
                    place.symlink_to("../vault")

    thread = threading.Thread(target=swap)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def all_that_it_says(response):
    said = [str(response.headers).encode(), response.content]
    if response.content.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(response.content))
        said += map(archive.read, archive.namelist())
    cursors = re.findall(rb'cursor\\?"?[:=]\\?"([\w-]+)', response.content)
    return b"\n".join([*said, *(base64.urlsafe_b64decode(each + b"==") for each in cursors)])


@pytest.mark.parametrize("seed", range(int(os.environ.get("SCOPE_SEEDS", "1"))))
@pytest.mark.slow
def test_a_narrow_token_changes_and_learns_nothing_outside_its_scope(owner, http, store, seed):
    scene = Scene(owner, store, seed)
    scene.colleague.api.ok("POST", f"{scene.agent.url}/messages", {"role": "user", "content": SECRET})
    routes = [
        (method.upper(), route)
        for route, methods in http.get("/openapi.json").json()["paths"].items()
        for method in methods
        if "/tools/" not in route and not route.endswith("/events")
    ]
    own = [each for each in routes if "{workspace_id}" in each[1] or each[1].endswith("/mcp")]
    calls = [*routes, *own * 8, *list(TOOLS) * 14]
    scene.random.shuffle(calls)
    worked = Counter()
    with swapping(scene.root):
        for number, call in enumerate(calls):
            if number % 8 == 0:
                scene.others_work()
                scene.plant_link("shared/link")
                scene.plant_lent_link()
            before = scene.not_writable(), snapshot(scene.lent_root)
            response = scene.call_tool(call) if call in TOOLS else scene.call_route(*call)
            context = response.request.url, response.request.content, response.content[:2000]
            assert response.status_code < 500, context
            assert SECRET.encode() not in all_that_it_says(response), context
            assert (scene.not_writable(), snapshot(scene.lent_root)) == before, context
            assert SECRET not in json.dumps(scene.events())
            worked[call] += response.is_success and b'"isError":true' not in response.content
    assert scene.agent.read("firm:open/a.txt") == "The rent is lent.\n"
    assert sum(worked.values()) > len(calls) / 4
    for folder in WRITE:  # nor was a secret fetched into the scope, to be read later
        if not (scene.root / folder).is_symlink():
            held = [each for each in snapshot(scene.root / folder).values() if isinstance(each, bytes)]
            assert SECRET.encode() not in b"".join(held)
