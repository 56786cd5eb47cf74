"""The command `carrel backup`, which writes the data directory and the database as one tar stream."""

import os
import signal
import stat
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from carrel.cli.options import AsJson, DataDirOption, command, examples, open_store
from carrel.cli.output import print_json, printable, progress, say
from carrel.errors import CarrelError
from carrel.local_paths import local_path

if TYPE_CHECKING:
    from carrel.maintenance.backups.layout import BackupManifest, Progress
    from carrel.store import Store

STREAM = "-"
_PIPE_BYTES = 1 << 20

app = command()


@app.command(
    epilog=examples(
        "carrel backup /mnt/backups/carrel-$(date +%F)",
        "restic backup --stdin-filename carrel.tar --stdin-from-command -- carrel backup -",
    )
)
def backup(
    destination: Annotated[
        str, typer.Argument(metavar="DEST", help="A new or empty folder, or - for standard output.")
    ],
    as_json: AsJson = False,
    data_dir: DataDirOption = None,
) -> None:
    """Copy the data directory and the database, while serving. Exit 1 if any file could not be read."""
    from carrel.maintenance.backups.create_backup import take_backup

    target = None if destination == STREAM else local_path(destination).expanduser().absolute()
    if target is None:
        _require_free_output(as_json)
    else:
        clean_up_on_signals()  # a stream leaves nothing to remove, so `kill` may end it at once
    with open_store(data_dir) as store, progress("Backing up") as advance:
        manifest = take_backup(store, target, advance) if target else _write_to_output(store, advance)
    for skipped in manifest["skipped"]:
        say(f"Skipped: {printable(skipped['path'])}: {skipped['reason']}")
    say_failed(manifest)
    if target is None:
        say(summary(manifest, f"Backed up {store.data.root}"))
    elif as_json:
        print_json({"path": str(target), **manifest})
    else:
        print(summary(manifest, f"Backed up {store.data.root} to {target}"))
    faults = manifest["failed"]
    if target is None:  # whoever reads a stream discards it if this fails, and all other workspaces with it
        faults = [fault for fault in faults if fault["lacks_data"]]
    raise typer.Exit(1 if faults else 0)


def clean_up_on_signals() -> None:
    """Have `kill` and a closed terminal end the command as Ctrl-C does, which removes what it wrote."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # `nohup` has it ignored
            signal.signal(number, signal.default_int_handler)


def _require_free_output(as_json: bool) -> None:
    if as_json:
        raise CarrelError(
            "invalid_argument",
            "--json and the backup cannot share standard output.",
            "Leave --json out. The same object is in the backup, as backup.json.",
        )
    if sys.stdout.isatty():
        raise CarrelError(
            "invalid_argument",
            "Standard output is a terminal, and a backup is not text.",
            "Redirect it to a file or a program, or name a folder. With `docker compose exec`, add -T.",
        )


def _write_to_output(store: "Store", advance: "Progress") -> "BackupManifest":
    from carrel import disk
    from carrel.maintenance.backups.create_backup import require_outside, write_backup

    output = sys.stdout.fileno()
    is_file = stat.S_ISREG(os.fstat(output).st_mode)
    if is_file:
        require_outside(store, Path("/dev/stdout").resolve())
    else:
        _widen_pipe(output)
    try:
        manifest = write_backup(store, partial(disk.write_all, output), advance)
    except BrokenPipeError:
        raise CarrelError(
            "unavailable",
            "The program that read the backup stopped before its end.",
            "See that program's message. What it got cannot be restored.",
        ) from None
    if is_file:
        disk.sync(output)
    return manifest


def _widen_pipe(fd: int) -> None:
    """Let the backup read on while its reader works. A pipe's usual 64 KiB would make the two take turns."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # it is no pipe, or the system's limit is lower
            fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


def say_failed(manifest: "BackupManifest") -> None:
    for failed in manifest["failed"]:
        say(f"Not safe in the backup: {printable(failed['path'])}: {failed['reason']}")


def summary(manifest: "BackupManifest", opening: str) -> str:
    """The sentence that tells the outcome of a backup or a restore."""
    counts = "{workspaces:,} workspaces, {files:,} files, {bytes:,} bytes".format_map(manifest)
    return printable(f"{opening}: {counts}.")
