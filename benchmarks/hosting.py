"""A fork beside `cp -a`, and calls with a narrow token, an OAuth token or the webhook on beside plain ones."""

import json
import os
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import corpus
from benchmarks.bench import Bench
from benchmarks.oauth import oauth_read
from benchmarks.rest import overwrite
from benchmarks.rows import Row, within
from benchmarks.servers import Server, Session, carrel
from benchmarks.timing import agree, alternate, interleave, timed
from tests.support.receiver import SECRET, Receiver
from tests.support.server import wait_until

_FILES_IN_A_FOLDER = 100


def rows(bench: Bench) -> Iterator[Row]:
    with carrel(bench.scratch / "data") as server:
        yield _fork(bench, server)
        yield _narrow_read(bench, server)
        yield _lent_read(bench, server)
        yield oauth_read(bench, server)
        yield _write_with_webhook(bench, server)


def _fork(bench: Bench, server: Server) -> Row:
    source, files = Session(server), bench.size(10_000, quick=1000)
    for number in range(files // _FILES_IN_A_FOLDER):
        corpus.fill(source.root / f"{number:03}", _FILES_IN_A_FOLDER, 2048, header=f"{number} ")
    os.sync()
    server.settle()
    forks: list[Path] = []
    copies: list[Path] = []

    def fork() -> None:
        made = source.http.json("POST", f"/v1/sessions/{source.info['id']}/fork", {})
        forks.append(Path(made["workspace_path"]))

    def copy() -> None:
        copies.append(bench.scratch / f"copy-{len(copies)}")
        subprocess.run(["cp", "-a", source.root, copies[-1]], check=True)
        os.sync()

    ours, theirs = alternate(bench.rounds, lambda: timed(fork), lambda: timed(copy))
    agree("files", source=_contents(source.root), fork=_contents(forks[-1]), cp=_contents(copies[-1]))
    return within(f"Fork {files:,} files of 2 KB", ours, "`cp -a` and `sync`", theirs, 1.5)


def _narrow_read(bench: Bench, server: Server) -> Row:
    session = Session(server)
    path = "documents/contracts/lease.txt"
    text = "The rent is due monthly.\n" * 160
    session.call("write_file", path=path, content=text)
    reads = []
    for scope in ({"read": ["documents", "research"], "write": ["drafts", "Notes"]}, {}):
        token = session.http.json("POST", f"/v1/sessions/{session.info['id']}/tokens", scope)["token"]
        reads.append(Session(replace(server, token=token), session.info).prepare("read_file", path=path))
    server.settle()
    ours, theirs = interleave(bench.rounds, *reads, seconds=0.5)
    narrow, plain = (json.loads(read())["content"] for read in reads)
    agree("read", written=text, narrow=narrow, plain=plain)
    return within("Read 4 KB with a narrow token", ours, "with a plain one", theirs, 1.1)


def _write_with_webhook(bench: Bench, plain: Server) -> Row:
    with (
        Receiver() as receiver,
        carrel(bench.scratch / "webhook", webhook_url=receiver.url, webhook_secret=SECRET) as sending,
    ):
        sessions = [Session(sending), Session(plain)]
        writes = [overwrite(each.http, "POST", f"{each.tools}/write_file", path="a.txt") for each in sessions]
        sending.settle()
        ours, theirs = interleave(bench.rounds, *writes, seconds=1)
        made = sessions[0].http.json("GET", f"{sessions[0].workspace}/history")["total"]
        delivered = partial(receiver.changes, sessions[0].info["workspace_id"])
        wait_until(lambda: len(delivered()) >= made)
        agree("changes", made=made, delivered=len(delivered()))
    return within("Write 4 KB with the webhook on", ours, "with it off", theirs, 1.1)


def _lent_read(bench: Bench, server: Server) -> Row:
    session, firm = Session(server), Session(server)
    path = "documents/contracts/lease.txt"
    text = "The rent is due monthly.\n" * 160
    for each in (session, firm):
        each.call("write_file", path=path, content=text)
    session.http.json(
        "PUT", f"{session.workspace}/references/firm", {"workspace_id": firm.info["workspace_id"]}
    )
    reads = [session.prepare("read_file", path=each) for each in (f"firm:{path}", path)]
    server.settle()
    ours, theirs = interleave(bench.rounds, *reads, seconds=0.5)
    lent, plain = (json.loads(read())["content"] for read in reads)
    agree("read", written=text, lent=lent, plain=plain)
    return within("Read 4 KB through a reference", ours, "in the workspace itself", theirs, 1.3)


def _contents(root: Path) -> dict[Path, bytes]:
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}
