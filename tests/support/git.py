"""git as the judge of diffs and merges."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.needs import missing


def git(folder, *arguments):
    if not shutil.which("git"):
        missing("git is not installed")
    return subprocess.run(["git", *arguments], cwd=folder, capture_output=True)


def merge_file(base, ours, theirs):
    """The merged bytes, or None for a conflict."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in {"base": base, "ours": ours, "theirs": theirs}.items():
            Path(folder, name).write_bytes(content)
        done = git(folder, "merge-file", "-p", "ours", "base", "theirs")
    return None if done.returncode else done.stdout
