"""What the tests of reading, listing and searching share."""

import time
from contextlib import contextmanager

import psutil
import pytest

from carrel.errors import CarrelError
from carrel.files.list_entries import list_files
from carrel.files.read_lines import read_file
from carrel.search import search_files


def pages(tool, *arguments, **options):
    cursor = None
    for _ in range(100_000):
        page = tool(*arguments, cursor=cursor, **options)
        assert page["truncated"] == (page["next_cursor"] is not None)
        yield page
        if not page["truncated"]:
            return
        assert page["next_cursor"] != cursor
        cursor = page["next_cursor"]
    pytest.fail("the pages do not end")


def listed(jail, path=".", **options):
    return [entry["path"] for page in pages(list_files, jail, path, **options) for entry in page["entries"]]


def whole_text(jail, path, **options):
    return "".join(page["content"] for page in pages(read_file, jail, path, **options))


def matches(jail, pattern, path=".", **options):
    return [
        match for page in pages(search_files, jail, pattern, path, **options) for match in page["matches"]
    ]


def places(jail, pattern, path=".", **options):
    return [(match["path"], match["line"]) for match in matches(jail, pattern, path, **options)]


@contextmanager
def refused(code):
    with pytest.raises(CarrelError) as caught:
        yield caught
    assert caught.value.code == code


def settle():
    """Wait until what was just written may be cached."""
    time.sleep(0.06)


def children(module):
    """This process's own running children of that kind."""
    found = []
    for child in psutil.Process().children():
        try:
            found += [child] * (module in child.cmdline())
        except psutil.NoSuchProcess:
            continue
    return found
