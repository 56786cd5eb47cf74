import pytest

from tests.oauth.application import Application
from tests.web.conftest import browser, case, me, visitor  # noqa: F401 (fixtures)


@pytest.fixture
def app(http):
    return Application(http)
