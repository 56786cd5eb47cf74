"""Comparing a workspace as it is now with a checkpoint's manifest."""

from carrel.change.differences import list_differences
from carrel.db.paged_lists import Page, Paging
from carrel.files import manifests
from carrel.files.manifests import Manifest
from carrel.files.states import State
from carrel.files.versions import content_digest
from carrel.jail import Jail
from carrel.results.history import Difference

ChangedPaths = dict[str, State | None]
"""The paths that differ from a checkpoint, in order, and what is at each now. None for one that is gone."""


def changed_paths(jail: Jail, then: Manifest) -> ChangedPaths:
    """Find what differs from the manifest `then`. Only files whose status has changed are read."""
    now = manifests.states(manifests.manifest_from_survey(jail, manifests.survey(jail), then))
    return {path: now.get(path) for path in manifests.differing(manifests.states(then), now)}


def page_of_differences(then: Manifest, paths: ChangedPaths, paging: Paging) -> Page[Difference]:
    """One page of the changed paths, as callers see them."""
    differences = list_differences(
        deleted=[path for path, now in paths.items() if not now],
        changed=[path for path, now in paths.items() if now and path in then],
        added=[path for path in paths if path not in then],
    )
    return paging.cut(differences)


def plan_digest_of(paths: ChangedPaths) -> str:
    """A digest of the work that a roll-back would replace.

    The web page sends it back with the user's consent, and the roll-back is refused if it has changed by then.
    """
    summary = [(path, (now.kind, now.digest) if now else None) for path, now in paths.items()]
    return content_digest([ascii(summary).encode()])
