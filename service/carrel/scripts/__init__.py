"""Running an agent's Python script in a sandbox, and making all that it writes as one change. Start at `run.py`.

The interpreter is Monty, which runs in a worker process and has no system calls of its own. Whatever a script does
to a file comes back here as a call, and is answered from a plan:

- `sandbox.py` runs the interpreter, and `budget.py` holds a script to its limits.
- `draft.py` is the workspace as the script sees it, and `conflicts.py` checks at the end that it still fits.
- `file_system.py` answers `open`, `os` and `pathlib`, with `open_files.py` for what is being written.
- `functions.py` has the tools and the other functions, with `overlay.py` for listings and searches.
- `adapt.py` rewrites the common Python that Monty lacks, into calls of `guest/`. The rules are in `rewrites.py`,
  `generators.py`, `laziness.py` and `f_strings.py`, and `hints.py` explains the rest.
"""
