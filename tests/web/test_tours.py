import itertools

import pytest

from tests.web import tours
from tests.web.chromium import NARROW

AUDIT = """async () => (await axe.run({iframes: false, preload: false, resultTypes: ["violations"]}))
    .violations.map(fault => `${fault.id}: ${fault.nodes[0].html}`)"""


@pytest.mark.slow
@pytest.mark.parametrize("tour", tours.NAMES)
def test_the_screens_are_accessible_and_fit_a_phone(site, open_page, node_modules, tmp_path, tour):
    looks = itertools.cycle(["dark", "light"])
    page = open_page("admin", viewport=NARROW)
    faults = []
    site.api("member")
    page.add_init_script(path=node_modules / "axe-core" / "axe.min.js")
    for name in tours.load(tour)(page, site.api("admin"), tmp_path):
        page.wait_for_load_state()  # a screen's text is there before its styles are
        page.emulate_media(color_scheme=next(looks))
        faults += [(name, fault) for fault in page.evaluate(AUDIT)]
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            faults.append((name, "scrolls sideways"))
    assert faults == []
