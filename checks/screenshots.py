"""A picture of every screen of the web page, wide and narrow, light and dark, to look at after a change.

Run `python -m checks.screenshots FOLDER`. `wide-light-note.png` is the picture in the README.
Add the names of modules in `tests/web/tours/` to take only their screens.
"""

import argparse
import itertools
import tempfile
from pathlib import Path

import httpx
from playwright.sync_api import Browser, Page

from carrel.accounts.tokens import issue_token
from carrel.accounts.users import ADMIN, ensure_user
from carrel.settings import Settings
from carrel.store import Store
from tests.support.api import Api
from tests.support.server import Server
from tests.web import showcase, tours
from tests.web.chromium import NARROW, WIDE, chromium, sign_in

_LONGEST = 1800


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tours", nargs="*")
    arguments = parser.parse_args()
    folder = arguments.folder
    with tempfile.TemporaryDirectory() as scratch:
        data, cursor = Path(scratch, "data"), showcase.cursor_store(Path(scratch))[0]
        with Store(Settings(data_dir=data, database_url=None)) as store:
            token = issue_token(store, ensure_user(store, ADMIN))["token"]
            ensure_user(store, "member")
        env = {"CARREL_DATA_DIR": str(data), "CARREL_DATABASE_URL": "", "CARREL_CURSOR_DIR": str(cursor.root)}
        with Server(env) as server, httpx.Client(base_url=server.url) as http, chromium() as browser:
            admin = Api(http, token)
            if not arguments.tours:
                page = _signed_in(browser, server.url, token)
                for name in showcase.tour(page, *showcase.fill(admin)):
                    _take(page, folder, name)
            for tour in arguments.tours or tours.NAMES:
                page = _signed_in(browser, server.url, token)
                for name in tours.load(tour)(page, admin, Path(tempfile.mkdtemp(dir=scratch))):
                    _take(page, folder, f"{tour}-{name}")


def _signed_in(browser: Browser, url: str, token: str) -> Page:
    context = browser.new_context(base_url=url, viewport=WIDE)
    sign_in(context, token)
    return context.new_page()


def _take(page: Page, folder: Path, name: str) -> None:
    for size, scheme in itertools.product(("narrow", "wide"), ("dark", "light")):
        viewport = WIDE if size == "wide" else NARROW
        page.set_viewport_size(viewport)
        page.emulate_media(color_scheme=scheme)
        page.wait_for_timeout(1500 if name == "pdf" else 0)
        clip = {"x": 0, "y": 0, "width": viewport["width"], "height": _LONGEST}
        page.screenshot(path=folder / f"{size}-{scheme}-{name}.png", full_page=True, clip=clip)


if __name__ == "__main__":
    main()
