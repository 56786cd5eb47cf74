import asyncio
import time
from collections import Counter

from carrel.http.outside_change_scan import Scanner


class Costly:
    """An inventory whose every scan takes so much processor time."""

    def __init__(self, scans, name, seconds):
        self._scans, self._name, self._seconds = scans, name, seconds

    def reconcile(self):
        self._scans[self._name] += 1
        end = time.thread_time() + self._seconds
        while time.thread_time() < end:
            pass


def scans_until(costs, done):
    """How often each was scanned by the time that `done` holds. Another scanner, with one cheap one, is the clock."""

    async def watch():
        scanner, clock = Scanner(0.04), Scanner(0.04)
        for name, seconds in costs.items():
            scanner.join(name, Costly(scans, name, seconds))
        clock.join("clock", Costly(scans, "clock", 0))
        while not done(scans):
            await asyncio.sleep(0.01)

    scans = Counter()
    asyncio.run(watch())
    return scans


def test_many_workspaces_share_one_budget():
    scans = scans_until(dict.fromkeys(range(200), 0.002), lambda scans: scans["clock"] >= 5 and scans[199])
    assert {scans[name] for name in range(200)} == {1}


def test_a_large_workspace_does_not_slow_the_scans_of_a_small_one():
    scans = scans_until({"large": 0.3, "small": 0}, lambda scans: scans["clock"] >= 6 and scans["large"])
    assert (scans["large"], scans["small"] >= 4) == (1, True)
