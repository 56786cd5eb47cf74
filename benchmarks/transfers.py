"""The memory that a large upload, download and zip add to a new worker."""

import hashlib
import random
import subprocess
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from benchmarks import corpus
from benchmarks.bench import Bench
from benchmarks.rows import Row, megabytes, under
from benchmarks.servers import Session, carrel
from benchmarks.timing import agree

MIB = 1 << 20
LIMIT = 50e6


def rows(bench: Bench) -> Iterator[Row]:
    unzip, mebibytes = bench.program("unzip"), bench.size(1024, quick=128)
    data_dir = bench.scratch / "data"
    saved = bench.scratch / "saved"
    size = f"{mebibytes:,} MiB"
    with carrel(data_dir) as server:
        session = Session(server)
    large, route = session.root / "large.bin", f"{session.workspace}/files/large.bin"

    def measure(work: str, transfer: Callable[[Session], object]) -> Row:
        # A worker that had grown for one transfer would have that room to spare for the next.
        with carrel(data_dir) as server:
            own = Session(server, session.info)
            added = server.added_memory(lambda: transfer(own))
        return under(f"Memory added by {work}", added, megabytes, LIMIT)

    row = measure(
        f"an upload of {size}", lambda own: own.http.upload(route, mebibytes * MIB, _noise(mebibytes))
    )
    sent = _digest(_noise(mebibytes))
    agree("upload", sent=sent, file=_digest_of(large))
    yield row

    row = measure(f"a download of {size}", lambda own: _save(own, route, saved))
    agree("download", file=sent, received=_digest_of(saved))
    yield row

    with large.open("r+b") as file:  # half of the workspace does not compress, and half does
        file.truncate(mebibytes * MIB // 2)
    corpus.fill(session.root / "text", mebibytes * 2, MIB // 4)
    row = measure(
        f"the zip of a workspace of {size}", lambda own: _save(own, f"{own.workspace}/archive", saved)
    )
    subprocess.run([unzip, "-tqq", saved], check=True)
    agree("zip", folder=_in_folder(session.root), zip=_in_zip(saved))
    yield row


def _noise(mebibytes: int) -> Iterator[bytes]:
    """Each piece is different, so that a lost or repeated one shows."""
    block = random.Random(0).randbytes(MIB - 8)
    return (number.to_bytes(8) + block for number in range(mebibytes))


def _save(session: Session, route: str, path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(session.http.stream(session.http.encode("GET", route)))


def _digest(pieces: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()


def _digest_of(path: Path | zipfile.Path) -> str:
    with path.open("rb") as file:
        return _digest(iter(lambda: file.read(MIB), b""))


def _in_folder(root: Path) -> dict[str, str | None]:
    return {
        str(path.relative_to(root)): _digest_of(path) if path.is_file() else None for path in root.rglob("*")
    }


def _in_zip(path: Path) -> dict[str, str | None]:
    with zipfile.ZipFile(path) as archive:
        entries = [zipfile.Path(archive, name) for name in archive.namelist()]
        return {entry.at.rstrip("/"): _digest_of(entry) if entry.is_file() else None for entry in entries}
