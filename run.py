"""Run Carrel from a checkout, with nothing installed but Python 3.11 to 3.14.

python3 run.py serve [options]    start the service (any other `carrel` command works too)
python3 run.py test [options]     run the tests
"""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
TOOLS = ROOT / ".tools"
OLDEST_PYTHON = (3, 11)
NEWEST_PYTHON = (3, 14)


def check_python() -> None:
    """End at once if this Python is one for which the dependencies cannot be installed."""
    version = sys.version_info[:2]
    if not OLDEST_PYTHON <= version <= NEWEST_PYTHON:
        sys.exit(
            f"Carrel needs Python {dotted(OLDEST_PYTHON)} to {dotted(NEWEST_PYTHON)}, and this is {dotted(version)}. "
            f"Run it with one of those, as in `python{dotted(NEWEST_PYTHON)} run.py serve`."
        )


def dotted(version: tuple[int, int]) -> str:
    major, minor = version
    return f"{major}.{minor}"


def find_uv() -> str:
    """uv from the PATH, or else one that is fetched into the checkout."""
    places = os.pathsep.join([os.environ.get("PATH", ""), str(TOOLS / "bin"), str(TOOLS / "Scripts")])
    if not shutil.which("uv", path=places):
        print("Fetching uv into .tools/", file=sys.stderr)
        subprocess.run(
            [sys.executable, *pip(), "install", "--quiet", "--target", str(TOOLS), "uv"], check=True
        )
    return shutil.which("uv", path=places) or sys.exit("uv could not be installed into .tools/.")


def pip() -> list[str]:
    """The arguments that make Python run pip: the installed one, or a wheel that came with Python."""
    if importlib.util.find_spec("pip"):
        return ["-m", "pip"]
    bundled = [Path(os.__file__).parent / "ensurepip" / "_bundled", Path("/usr/share/python-wheels")]
    for wheel in (wheel for folder in bundled for wheel in folder.glob("pip-*.whl")):
        return [str(wheel / "pip")]
    sys.exit(
        "This Python came without pip. Install pip (on Debian: apt install python3-pip) or uv, and run this again."
    )


def main(arguments: list[str]) -> None:
    if not arguments:
        sys.exit(__doc__)
    is_installed = (ROOT / ".venv").exists()
    if not is_installed:  # afterwards the environment has its own Python
        check_python()
    command = [find_uv(), "run", "--quiet", "--frozen", "--project", str(ROOT)]
    if not is_installed:
        print("Installing into .venv/", file=sys.stderr)
        command += ["--python", sys.executable]
    if arguments[0] == "test":
        os.chdir(ROOT)
        workers = (os.cpu_count() or 1) + 1  # tests often wait for a process
        options = arguments[1:] or ["-n", str(workers), "--dist", "worksteal"]
        command += ["pytest", *options]
    else:
        command += ["--no-dev", "carrel", *arguments]
    if os.name == "nt":  # Windows has no real exec
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
