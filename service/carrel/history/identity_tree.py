"""Which thing is at which path, at one moment of a replay."""

from carrel.history.file_identity import Place, Removal, Thing


class ThingTree:
    """It learns of a thing when that is first asked for, and takes it to have been there all along."""

    def __init__(self) -> None:
        self.root = Thing(None, is_folder=True)
        self.things: list[Thing] = []
        """All but the root, whether or not they still exist."""

    def find(self, path: str, *, is_folder: bool) -> Thing:
        return self.occupant(self.place_of(path), is_folder=is_folder)

    def place_of(self, path: str, *, removed_in: int | None = None) -> Place:
        """The path may lead through folders that the batch `removed_in` deleted, as their files' rows follow theirs."""
        *folder_names, name = path.split("/")
        folder = self.root
        for folder_name in folder_names:
            place = Place(folder, folder_name)
            folder = _removed_from(place, removed_in) or self.occupant(place, is_folder=True)
        return Place(folder, name)

    def occupant(self, place: Place, *, is_folder: bool) -> Thing:
        there = place.folder.children.get(place.name)
        if there and there.is_folder == is_folder:
            return there
        if there:  # another program put something else in its place, and no scan saw that
            self.take_out(there, Removal(0, 0, "outside"))
        last = next((each for each in place.folder.gone_from(place.name) if each.is_folder), None)
        if is_folder and last and last.was_removed_by("outside"):
            thing = last
            thing.removal = None
        else:
            thing = self.new(place, is_folder=is_folder, existed=True)
        place.folder.children[place.name] = thing
        return thing

    def new(self, place: Place, *, is_folder: bool, existed: bool) -> Thing:
        """A thing that has yet to be `put` in its place."""
        thing = Thing(place, is_folder=is_folder, existed=existed)
        self.things.append(thing)
        return thing

    def put(self, thing: Thing, place: Place, change_id: int, batch: int) -> None:
        """If something else is thought to be there, another program must have removed it before this change."""
        there = place.folder.children.get(place.name)
        if there and there is not thing:
            self.take_out(there, Removal(change_id, batch, "outside"))
        place.folder.children[place.name] = thing
        thing.removal = None
        thing.merged_into = None

    def take_out(self, thing: Thing, removal: Removal) -> None:
        thing.leave_folder()
        thing.removal = removal
        if place := thing.place.value:
            removed = place.folder.removed.setdefault(place.name, [])
            if thing in removed:
                removed.remove(thing)
            removed.append(thing)


def _removed_from(place: Place, batch: int | None) -> Thing | None:
    """What this batch removed from a place that is still vacant."""
    if place.name in place.folder.children:
        return None
    last = next(iter(place.folder.gone_from(place.name)), None)
    if last and last.removal and last.removal.batch == batch:
        return last
    return None
