"""Checkpoints: taking one, what has changed since, and going back to it."""

from starlette.responses import Response

from carrel.history import checkpoints
from carrel.web.place import in_places, place_of, reach
from carrel.web.screen import screen
from carrel.web.visit import Visit
from carrel.web.wording import counted, not_restored


@screen(*in_places("/checkpoints"))
def listing(visit: Visit) -> Response:
    place = place_of(visit)
    page = checkpoints.list_checkpoints(place.workspace, visit.paging(50))
    return visit.render("checkpoints.html", place=place, checkpoints=page)


@listing.action("create")
def create(visit: Visit) -> Response:
    checkpoints.create_checkpoint(reach(visit), visit.form.line("name") or None)
    return visit.redirect(visit.here(page=None), "The checkpoint is saved.")


@screen(*in_places("/checkpoint"), lane="search")
def one_checkpoint(visit: Visit) -> Response:
    place, wanted = place_of(visit), visit.query.text("id")
    return visit.render(
        "checkpoint.html",
        place=place,
        checkpoint=checkpoints.get_checkpoint(place.workspace, wanted),
        differences=checkpoints.diff_checkpoint(place.workspace, wanted, visit.paging(100)),
    )


@one_checkpoint.action("restore")
def restore(visit: Visit) -> Response:
    place = place_of(visit)
    done = checkpoints.restore_checkpoint(place.workspace, visit.query.text("id"))
    notice = f"Restored {counted(done['changes'], 'path')}. The newest checkpoint takes this back."
    return visit.redirect(place.url("/checkpoints"), notice + not_restored(done["skipped"]))
