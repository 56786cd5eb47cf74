"""Makes and edits documents: Word files, PDFs and workbooks. It works on bytes, and knows no workspace.

The libraries are heavy and the bytes untrusted, so the work is done in a child process. Start at `run` in `pool.py`.
"""

from carrel.authoring.pool import Authored, run

__all__ = ["Authored", "run"]
