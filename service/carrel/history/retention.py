"""Choosing which kept content stays when there is too much of it. `pruner.py` deletes the rest.

A *claim* is a version of a path, or a checkpoint. Claims are granted in this order while there is room:

1. Each deleted file's last content, and the named checkpoints, the newest first.
2. The other versions and checkpoints, by how much room their path has taken up to there, from its newest version
   back. So the old versions of the path that takes most room are the first to go. Unnamed checkpoints count as
   one path.
3. The versions of which there is only a spare copy (`change/spare_copies.py`), the newest first.

A claim costs only what those before it do not hold already.
"""

from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import NamedTuple

from sqlalchemy import ColumnElement, select

from carrel.change.content_reader import ContentReader, DamagedContentError, split_parts
from carrel.db.rows import all_rows, columns_for, each_row
from carrel.db.schema import checkpoints, contents
from carrel.files import manifests
from carrel.history.checkpoint_rows import CheckpointRow
from carrel.workspaces.access import Workspace

_UNNAMED_CHECKPOINTS = b"\0"  # the path that they count as, which no file can have


class _Claim(NamedTuple):
    """A version or a checkpoint that would like its content to stay."""

    at: int
    """Its time."""
    digest: str
    """Of the version's content, or of the checkpoint's manifest."""
    checkpoint_id: str | None = None

    @classmethod
    def of_checkpoint(cls, row: CheckpointRow) -> "_Claim":
        return cls(row.created_at, row.manifest, row.id)


class _Deleted(NamedTuple):
    """What a deleted path last held, and the call that deleted it."""

    batch: int
    claim: _Claim


class _ContentSize(NamedTuple):
    digest: str
    size: int
    parts: bytes | None
    spare: bool


_Versions = dict[bytes, list[_Claim]]
"""Each path's claims, oldest first."""


class Retention:
    """One pruning's choice for one workspace. Call `choose` once, and `catch_up` before each deletion."""

    def __init__(self, workspace: Workspace) -> None:
        self.used: set[str] = set()
        """The digests that stay."""
        self.sizes: dict[str, int] = {}
        """The stored size of all kept content, by digest."""
        self.parts: dict[str, list[str]] = {}
        self._workspace = workspace
        self._reader = ContentReader(workspace.store, workspace.id)
        self._position = 0
        """The last change that has been taken into account."""
        self._checkpoints_seen: set[str] = set()
        self._has_chosen = False
        self._spares: set[str] = set()

    def choose(self, oldest_kept: int, room: int, spare_newest: bool) -> list[str]:
        """Fill `used` with up to `room` bytes, and return the ids of the checkpoints that go.

        With `spare_newest`, the newest checkpoint and what the last delete removed stay whatever their size.
        """
        all_checkpoints = self._new_checkpoints()
        young_checkpoints = [row for row in all_checkpoints if row.created_at >= oldest_kept]
        versions, deleted = self._claims_of_changes()
        self._read_contents()  # after the claims, so that all they hold is in it
        spare_copies = self._take_out_spares(versions, deleted)
        preferred = [last.claim for last in deleted.values()]
        for row in young_checkpoints:
            if row.name and not row.automatic:
                preferred.append(_Claim.of_checkpoint(row))
            else:
                versions.setdefault(_UNNAMED_CHECKPOINTS, []).append(_Claim.of_checkpoint(row))

        granted: set[str | None] = set()  # the ids of the checkpoints that stay
        if spare_newest:
            newest = _newest_claims(deleted, young_checkpoints)
            cost = sum(self._claim_room(claim, self.used) for claim in newest)
            if cost <= room:  # if they alone are too much, dropping the rest would not help
                room -= cost
            granted.update(claim.checkpoint_id for claim in newest)
        room = self._grant_while_room(_newest_first(preferred), room, granted)
        room = self._grant_versions(versions, room, granted)
        self._grant_while_room(spare_copies, room, granted)
        self._has_chosen = True
        return [row.id for row in all_checkpoints if row.id not in granted]

    def unused(self) -> set[str]:
        """The digests of the content that may be deleted."""
        return self.sizes.keys() - self.used

    def catch_up(self) -> None:
        """Add to `used` what has been recorded since the choice, with all that it is made of."""
        claims = [_Claim.of_checkpoint(row) for row in self._new_checkpoints()]
        for row in self._workspace.log().after(self._position):
            claims += (_Claim(row.at, digest) for digest in (row.digest, row.old_digest) if digest)
            self._position = row.id
        if not claims:
            return
        for digest in self._kept_in_full_since():
            self._read_contents(contents.c.digest == digest)
            self.used.discard(digest)  # so that its new parts are taken with it
            claims.append(_Claim(0, digest))
        for claim in claims:
            self._claim_room(claim, self.used)

    def _grant_while_room(self, claims: list[_Claim], room: int, granted: set[str | None]) -> int:
        """Grant each of the claims that still fits. Returns the room that is left."""
        for claim in claims:
            cost = self._claim_room(claim, self.used, room)
            if cost <= room:
                room -= cost
                granted.add(claim.checkpoint_id)
        return room

    def _grant_versions(self, versions: _Versions, room: int, granted: set[str | None]) -> int:
        """Grant versions in the fair order. Returns the room that is left.

        Once a path has lost a version, its older ones stay only if they cost nothing.
        """
        cut_off: set[bytes] = set()
        for path, claim in self._in_fair_order(versions, room):
            allowed = 0 if path in cut_off else room
            cost = self._claim_room(claim, self.used, allowed)
            if cost <= allowed:
                room -= cost
                granted.add(claim.checkpoint_id)
            else:
                cut_off.add(path)
        return room

    def _kept_in_full_since(self) -> set[str]:
        """The digests that had only a spare copy when the choice was made, and are kept in full now."""
        return self._spares - self._reader.missing(self._spares, counting_spares=False)

    def _take_out_spares(self, versions: _Versions, deleted: dict[bytes, _Deleted]) -> list[_Claim]:
        """Remove the claims of which there is only a spare copy, and return them, the newest first."""
        spares = []
        for path, claims in versions.items():
            spares += [claim for claim in claims if claim.digest in self._spares]
            versions[path] = [claim for claim in claims if claim.digest not in self._spares]
        for path, last in list(deleted.items()):
            if last.claim.digest in self._spares:
                del deleted[path]
        return _newest_first(spares)

    def _claims_of_changes(self) -> tuple[_Versions, dict[bytes, _Deleted]]:
        """Read all of history for each path's versions, and for what each deleted path last held."""
        versions: _Versions = {}
        deleted: dict[bytes, _Deleted] = {}
        for row in self._workspace.log().after(0):
            claims = versions.setdefault(row.path, [])
            for digest in (row.old_digest, row.digest):
                if digest and not (claims and claims[-1].digest == digest):
                    claims.append(_Claim(row.at, digest))
            if row.old_digest and row.kind is None and row.move is None:
                deleted[row.path] = _Deleted(row.batch, _Claim(row.at, row.old_digest))
            self._position = row.id
        return versions, deleted

    def _in_fair_order(self, versions: _Versions, room: int) -> Iterator[tuple[bytes, _Claim]]:
        """Each claim with its path, ordered by the room that this claim and the path's newer ones take together."""
        if sum(self.sizes[digest] for digest in self.unused()) <= room:  # all of it fits
            return ((path, claim) for path, claims in versions.items() for claim in claims)
        ranked = []
        counted = set(self.used)
        # The checkpoints come last, so what one shares with a path counts as the path's.
        for path, claims in sorted(versions.items(), reverse=True):
            taken = 0
            for claim in reversed(claims):
                taken += self._claim_room(claim, counted)
                ranked.append((taken, path, claim))
        ranked.sort(key=itemgetter(0))
        return ((path, claim) for _, path, claim in ranked)

    def _claim_room(self, claim: _Claim, held: set[str], room: int | None = None) -> int:
        """Add a claim's content to `held`, unless that costs more than `room`. Returns the cost in bytes either
        way.
        """
        new: set[str] = set()
        cost = 0
        stack = [claim.digest]
        if claim.checkpoint_id:
            stack += self._listed_in(claim.digest)
        while stack:
            digest = stack.pop()
            if digest not in held and digest not in new and self._load_if_kept(digest):
                new.add(digest)
                cost += self.sizes[digest]
                if room is not None and cost > room:
                    return cost
                stack += self.parts.get(digest, ())
        held |= new
        return cost

    def _load_if_kept(self, digest: str) -> bool:
        """Whether content is kept. After the choice, content that is new since then is loaded into `sizes`."""
        if digest not in self.sizes and self._has_chosen:
            self._read_contents(contents.c.digest == digest)
        return digest in self.sizes

    def _read_contents(self, *conditions: ColumnElement[bool]) -> None:
        """Load the sizes and parts of the kept content that meets the conditions."""
        query = select(*columns_for(_ContentSize, contents)).where(self._reader.own, *conditions)
        with self._workspace.store.db.read() as connection:
            for row in each_row(_ContentSize, connection.execute(query)):
                if row.spare:
                    self._spares.add(row.digest)
                else:
                    self._spares.discard(row.digest)
                self.sizes[row.digest] = row.size + len(row.parts or b"")
                if row.parts:
                    self.parts[row.digest] = split_parts(row.parts)

    def _new_checkpoints(self) -> list[CheckpointRow]:
        """The checkpoints that no earlier call of this has returned, oldest first."""
        query = select(checkpoints).where(checkpoints.c.workspace_id == self._workspace.id)
        with self._workspace.store.db.read() as connection:
            rows = all_rows(CheckpointRow, connection.execute(query.order_by(checkpoints.c.created_at)))
        new = [row for row in rows if row.id not in self._checkpoints_seen]
        self._checkpoints_seen.update(row.id for row in new)
        return new

    def _listed_in(self, manifest: str) -> Iterable[str]:
        """The digests of the files in a checkpoint's manifest. A damaged one holds nothing."""
        try:
            return manifests.digests_in(b"".join(self._reader.read(manifest)))
        except DamagedContentError:
            return ()


def _newest_claims(deleted: dict[bytes, _Deleted], young_checkpoints: list[CheckpointRow]) -> list[_Claim]:
    """The claims of what the last delete removed, and of the newest checkpoint."""
    newest_batch = max((last.batch for last in deleted.values()), default=0)
    claims = [last.claim for last in deleted.values() if last.batch == newest_batch]
    if young_checkpoints:
        claims.append(_Claim.of_checkpoint(young_checkpoints[-1]))
    return claims


def _newest_first(claims: list[_Claim]) -> list[_Claim]:
    return sorted(claims, key=lambda claim: -claim.at)
