"""Parses a script with the server's own Python, quietly and from any thread. It is never run here."""

import ast
import threading
import warnings

_FILE_NAME = "<script>"

warnings.filterwarnings("ignore", module=_FILE_NAME)  # such as of "\d" in a script's string
_parser_lock = threading.Lock()


def parse(code: str) -> ast.Module:
    with _parser_lock:  # before Python 3.13, two threads may upset its count of depth
        return ast.parse(code, _FILE_NAME)
