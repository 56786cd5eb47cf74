"""A folder of 10,000 files and a list of 10,000 cases against ones of 100, opened in turn on two servers.

Chromium's time runs from the request to the load event. The server's own is that of the HTML alone.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import httpx
from playwright.sync_api import Browser, Page
from sqlalchemy import insert, select

from benchmarks.bench import Bench
from benchmarks.rows import Row, within
from benchmarks.servers import carrel
from benchmarks.timing import agree, alternate, interleave
from carrel.accounts.users import ADMIN, ensure_user
from carrel.cases.cases import create_case
from carrel.db.schema import cases, workspaces
from carrel.settings import Settings
from carrel.store import Store
from tests.web.chromium import chromium, sign_in

SMALL = 100
TARGET = 2


@dataclass
class Site:
    page: Page
    http: httpx.Client
    urls: dict[str, str]
    folder: Path

    def load(self, screen: str) -> float:
        self.page.goto(self.urls[screen])
        seconds = self.page.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart") / 1000
        self.page.goto("about:blank")  # its stream of changes would run on into the other's turn
        return float(seconds)

    def load_changed(self, screen: str) -> float:
        """A folder's order is remembered until it changes."""
        os.utime(self.folder)
        return self.load(screen)

    def fetch(self, screen: str) -> str:
        return self.http.get(self.urls[screen]).raise_for_status().text


def rows(bench: Bench) -> Iterator[Row]:
    bench.program("chromium")
    many = bench.size(10_000, quick=1000)
    with ExitStack() as stack:
        browser = stack.enter_context(chromium())
        sites = [stack.enter_context(_site(bench.scratch / str(n), n, browser)) for n in (many, SMALL)]
        for screen, noun in (("folder", "files"), ("list", "cases")):
            work, peer = f"Open a {screen} of {many:,} {noun}", f"{SMALL} {noun}"
            ours, theirs = interleave(bench.rounds, *(partial(site.fetch, screen) for site in sites))
            yield within(f"{work}: the server's part", ours, peer, theirs)
            ways = {"": Site.load} | ({", just changed": Site.load_changed} if screen == "folder" else {})
            for state, load in ways.items():
                ours, theirs = alternate(bench.rounds, *(partial(load, site, screen) for site in sites))
                yield within(f"{work}{state}, in Chromium", ours, peer, theirs, TARGET)


@contextmanager
def _site(data_dir: Path, count: int, browser: Browser) -> Iterator[Site]:
    with Store(Settings(data_dir=data_dir, database_url=None)) as store:
        case = create_case(store, ensure_user(store, ADMIN), "Case 0")
        _multiply(store, count)
    folder = Path(case["workspace_path"], "documents")
    for number in range(count):
        (folder / f"exhibit {number}.txt").touch()
    with carrel(data_dir) as server, browser.new_context(base_url=server.url) as context:
        sign_in(context, server.token)
        cookies = {cookie["name"]: cookie["value"] for cookie in context.cookies()}
        with httpx.Client(base_url=server.url, cookies=cookies, timeout=60) as http:
            urls = {"list": "/", "folder": f"/cases/{case['id']}?path=documents"}
            site = Site(context.new_page(), http, urls, folder)
            for screen, total in (("list", f"{count:,} cases"), ("folder", f"{count:,} items")):
                agree(f"The {screen}", expected=True, shown=total in site.fetch(screen))
                site.load(screen)
            yield site


def _multiply(store: Store, count: int) -> None:
    """Copies of the one case's rows. The list opens no folder, so they have none."""
    with store.db.write() as connection:
        workspace, case = (connection.execute(select(table)).one()._asdict() for table in (workspaces, cases))
        numbers = range(1, count)
        connection.execute(
            insert(workspaces), [workspace | {"id": f"w{n}", "folder": f"f{n}"} for n in numbers]
        )
        copies = [
            case | {"id": f"c{n}", "workspace_id": f"w{n}", "title": f"Case {n}", "created_at": n}
            for n in numbers
        ]
        connection.execute(insert(cases), copies)


if __name__ == "__main__":
    os.execv(sys.executable, [sys.executable, "-m", "benchmarks", "web", *sys.argv[1:]])
