"""Fixtures for the tests that have many calls under way at once."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from carrel.db import counters
from tests.support.api import Api


@pytest.fixture
def no_clean_up(store):
    """Put off the hourly clean-up, which would start parsers and take locks of its own."""
    counters.count(store.db, "clean-up", seconds=3600)


@pytest.fixture
def remote_user(server, token_of):
    """Gives a user's API by name, on a real server and with no limit on connections."""
    with httpx.Client(base_url=server.url, timeout=100, limits=httpx.Limits(max_connections=None)) as http:
        yield lambda name: Api(http, token_of(name))


@pytest.fixture
def threads():
    with ThreadPoolExecutor(120) as threads:
        yield threads
