import pytest

from carrel.search.passages import find_passages


@pytest.fixture
def find(jail):
    return lambda query, **options: find_passages(jail, "workspace", query, **options)


@pytest.fixture
def paths(find):
    """The files of the passages that a query finds, best first."""
    return lambda query, **options: [passage["path"] for passage in find(query, **options)["passages"]]


@pytest.fixture
def index(tmp_path):
    """The folder of that workspace's index."""
    return tmp_path / "data/cache/passages/workspace"
