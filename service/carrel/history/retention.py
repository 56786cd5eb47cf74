"""Choosing which kept content stays when there is too much of it.

A *claim* is a version of a path, or a checkpoint. Claims are granted in this order while there is room:

1. Each deleted file's last content, and the named checkpoints, the newest first.
2. The other versions and checkpoints, by how much room their path has taken up to there, from its newest version
   back. So the old versions of the path that takes most room are the first to go. Unnamed checkpoints count as
   one path.
3. The versions of which there is only a spare copy (`change/spare_copies.py`), the newest first.

A claim costs only what those before it do not hold already.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sqlalchemy import select

from carrel.change.content_reader import ContentReader, DamagedContentError, split_parts
from carrel.db.schema import checkpoints, contents
from carrel.files import manifests
from carrel.workspaces.access import Workspace

_CHECKPOINTS = b"\0"  # no path is this


class _Claim(NamedTuple):
    at: int
    digest: str
    checkpoint_id: str | None = None


class Retention:
    def __init__(self, workspace: Workspace) -> None:
        self.used: set[str] = set()
        self.sizes: dict[str, int] = {}
        self.parts: dict[str, list[str]] = {}
        self._workspace = workspace
        self._kept = ContentReader(workspace.store, workspace.id)
        self._position = 0
        self._checkpoints_seen: set[str] = set()
        self._fetch_new = False
        self._spares: set[str] = set()

    def choose(self, oldest_kept: int, room: int, spare_newest: bool) -> list[str]:
        """Fill `used`. Returns the ids of the checkpoints that go."""
        every = self._new_checkpoints()
        marks = [row for row in every if row.created_at >= oldest_kept]
        versions, deleted = self._claims_of_changes()
        self._read_contents()  # after the claims, so that all they hold is in it
        spares = self._take_out_spares(versions, deleted)
        last = [claim for _, claim in deleted.values()]
        for row in marks:
            claim = _Claim(row.created_at, row.manifest, row.id)
            (last if row.name and not row.automatic else versions[_CHECKPOINTS]).append(claim)
        granted: set[str | None] = set()
        if spare_newest:
            newest_delete = max((batch for batch, _ in deleted.values()), default=0)
            spared = [claim for batch, claim in deleted.values() if batch == newest_delete]
            spared += [_Claim(row.created_at, row.manifest, row.id) for row in marks[-1:]]
            cost = sum(self._take(claim, self.used) for claim in spared)
            room -= (
                cost if cost <= room else 0
            )  # if they alone are too much, dropping the rest would not help
            granted.update(claim.checkpoint_id for claim in spared)
        for claim in sorted(last, key=lambda claim: -claim.at):
            if (cost := self._take(claim, self.used, room)) <= room:
                room -= cost
                granted.add(claim.checkpoint_id)
        room = self._grant_versions(versions, room, granted)
        for claim in spares:
            if (cost := self._take(claim, self.used, room)) <= room:
                room -= cost
        self._fetch_new = True
        return [row.id for row in every if row.id not in granted]

    def _grant_versions(
        self, versions: dict[bytes, list[_Claim]], room: int, granted: set[str | None]
    ) -> int:
        """Returns the room that is left."""
        full: set[bytes] = (
            set()
        )  # once a path has lost a version, its older ones stay only if they cost nothing
        for path, claim in self._in_fair_order(versions, room):
            allowed = 0 if path in full else room
            if (cost := self._take(claim, self.used, allowed)) <= allowed:
                room -= cost
                granted.add(claim.checkpoint_id)
            else:
                full.add(path)
        return room

    def unused(self) -> set[str]:
        return self.sizes.keys() - self.used

    def catch_up(self) -> None:
        """What has been recorded since the choice stays, with all that it is made of."""
        claims = [_Claim(row.created_at, row.manifest, row.id) for row in self._new_checkpoints()]
        for row in self._workspace.log().after(self._position):
            claims += (_Claim(row.at, digest) for digest in (row.digest, row.old_digest) if digest)
            self._position = row.id
        for digest in self._kept_in_full_since() if claims else ():
            self._read_contents(contents.c.digest == digest)
            self.used.discard(digest)  # so that its new parts are taken with it
            claims.append(_Claim(0, digest))
        for claim in claims:
            self._take(claim, self.used)

    def _kept_in_full_since(self) -> set[str]:
        """Those that were spare copies when the choice was made."""
        return self._spares - self._kept.missing(self._spares, counting_spares=False)

    def _take_out_spares(
        self, versions: dict[bytes, list[_Claim]], deleted: dict[bytes, tuple[int, _Claim]]
    ) -> list[_Claim]:
        """Returns their claims, the newest first."""
        spares = [claim for claims in versions.values() for claim in claims if claim.digest in self._spares]
        for path, claims in versions.items():
            versions[path] = [claim for claim in claims if claim.digest not in self._spares]
        for path, (_, claim) in list(deleted.items()):
            if claim.digest in self._spares:
                del deleted[path]
        return sorted(spares, key=lambda claim: -claim.at)

    def _claims_of_changes(self) -> tuple[defaultdict[bytes, list[_Claim]], dict[bytes, tuple[int, _Claim]]]:
        """Each path's versions, oldest first. And what each deleted path last held, with the call that deleted it."""
        versions, deleted = defaultdict[bytes, list[_Claim]](list), {}
        for row in self._workspace.log().after(0):
            own = versions[row.path]
            for digest in (row.old_digest, row.digest):
                if digest and not (own and own[-1].digest == digest):
                    own.append(_Claim(row.at, digest))
            if row.old_digest and row.kind is None and row.move is None:
                deleted[row.path] = row.batch, _Claim(row.at, row.old_digest)
            self._position = row.id
        return versions, deleted

    def _in_fair_order(
        self, versions: dict[bytes, list[_Claim]], room: int
    ) -> Iterator[tuple[bytes, _Claim]]:
        ranked = []
        if sum(self.sizes[digest] for digest in self.unused()) <= room:  # all of it fits
            return ((path, claim) for path, claims in versions.items() for claim in claims)
        counted = set(self.used)
        for path, claims in sorted(versions.items(), reverse=True):  # what a checkpoint shares is the path's
            taken = 0
            for claim in reversed(claims):
                taken += self._take(claim, counted)
                ranked.append((taken, path, claim))
        return ((path, claim) for _, path, claim in sorted(ranked, key=lambda each: each[0]))

    def _take(self, claim: _Claim, held: set[str], room: int | None = None) -> int:
        """What it adds to `held`, in bytes. If that is more than `room`, it is not added."""
        new, cost = set[str](), 0
        ahead = [claim.digest, *(self._listed_in(claim.digest) if claim.checkpoint_id else ())]
        while ahead:
            digest = ahead.pop()
            if digest not in held and digest not in new and self._is_kept(digest):
                new.add(digest)
                cost += self.sizes[digest]
                if room is not None and cost > room:
                    return cost
                ahead += self.parts.get(digest, ())
        held |= new
        return cost

    def _is_kept(self, digest: str) -> bool:
        if digest not in self.sizes and self._fetch_new:
            self._read_contents(contents.c.digest == digest)
        return digest in self.sizes

    def _read_contents(self, *conditions: Any) -> None:
        query = select(*contents.c["digest", "size", "parts", "spare"]).where(self._kept.own, *conditions)
        with self._workspace.store.db.read() as connection:
            for digest, size, parts, is_spare in connection.execute(query):
                if is_spare:
                    self._spares.add(digest)
                else:
                    self._spares.discard(digest)
                self.sizes[digest] = size + len(parts or b"")
                if parts:
                    self.parts[digest] = split_parts(parts)

    def _new_checkpoints(self) -> list[Any]:
        """Oldest first."""
        query = select(checkpoints).where(checkpoints.c.workspace_id == self._workspace.id)
        with self._workspace.store.db.read() as connection:
            rows = connection.execute(query.order_by(checkpoints.c.created_at)).all()
        new = [row for row in rows if row.id not in self._checkpoints_seen]
        self._checkpoints_seen.update(row.id for row in new)
        return new

    def _listed_in(self, manifest: str) -> Iterable[str]:
        try:
            return manifests.digests_in(b"".join(self._kept.read(manifest)))
        except DamagedContentError:
            return ()
