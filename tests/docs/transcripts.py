"""Runs the shell examples of a page of the manual, and compares what they print with what the page shows.

A `sh` block holds commands. If the next block is a `text` block, that is their output; otherwise they print nothing.
In the output, `…` stands for any text within one line, such as an id or a time.
"""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]

PATH_WITH_CARREL = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
"""A `PATH` on which `carrel` and `python` are those of the tests."""

_SEPARATOR = "=== next example ==="
_TIMEOUT_SECONDS = 300


class Block(NamedTuple):
    language: str
    text: str


class Example(NamedTuple):
    commands: str
    output: str


def blocks_of(page):
    """The fenced code blocks of a page, whose path is given from the root of the repository."""
    found = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    return [Block(language, text) for language, text in found]


def examples_of(page):
    blocks = blocks_of(page)
    examples = []
    for block, following in zip(blocks, [*blocks[1:], Block("", "")], strict=True):
        if block.language == "sh":
            output = following.text if following.language == "text" else ""
            examples.append(Example(block.text, output))
    return examples


def check_examples(examples, folder, env):
    """Run the examples in order in one shell. Each must succeed, and print its output."""
    assert examples
    script = f"echo '{_SEPARATOR}'\n".join(example.commands for example in examples)
    outputs = _run_shell(script, folder, env).split(f"{_SEPARATOR}\n")
    for example, printed in zip(examples, outputs, strict=True):
        pattern = re.escape(example.output.rstrip()).replace("…", ".+")
        assert re.fullmatch(pattern, printed.rstrip()), f"{example.commands}\nprinted:\n{printed}"


def _run_shell(script, folder, env):
    """What the script prints, on stdout and stderr. Whatever it leaves running is killed."""
    with tempfile.TemporaryFile("w+") as output:
        shell = subprocess.Popen(
            ["sh", "-euc", script],
            cwd=folder,
            env={**os.environ, "PATH": PATH_WITH_CARREL, **env},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            shell.wait(_TIMEOUT_SECONDS)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
            shell.wait()
        output.seek(0)
        printed = output.read()
    assert shell.returncode == 0, printed
    return printed
