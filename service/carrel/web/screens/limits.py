"""The screens on which admins find any case or lone session, and set its limits and its hold. They open none."""

import re
from typing import NamedTuple

from starlette.responses import Response

from carrel.cases.directory import find_labels, label_of
from carrel.db.retention_settings import KEEP_EVERYTHING
from carrel.db.stored_values import edited_fields
from carrel.errors import bad_argument
from carrel.results.limits import WorkspaceLimits
from carrel.settings import GIB
from carrel.web.page_visit import PageVisit
from carrel.web.screen import screen
from carrel.workspaces import limits
from carrel.workspaces.access import no_such

_PLAIN = re.compile(r"[0-9]{1,20}|[0-9]{0,20}[.,][0-9]{1,20}")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(,[0-9]{3}){1,6}(\.[0-9]{1,20})?")
_THOUSANDS_OR_FRACTION = re.compile(r"([1-9][0-9]{0,2})([.,])([0-9]{3})")


class _Field(NamedTuple):
    """How one limit is typed."""

    unit: int
    most: float
    takes_fractions: bool = True


_FIELDS = {
    "bytes": _Field(GIB, KEEP_EVERYTHING["history_bytes"]),
    "files": _Field(1, KEEP_EVERYTHING["history_bytes"], takes_fractions=False),
    "history_days": _Field(1, KEEP_EVERYTHING["history_days"]),
    "history_bytes": _Field(GIB, KEEP_EVERYTHING["history_bytes"]),
}


@screen("/limits", audience="admins")
def finder(visit: PageVisit) -> Response:
    search = visit.query.line("q")
    owner = visit.query.text("owner")
    only_held = bool(visit.query.text("held"))
    found = find_labels(visit.store, visit.paging(25), search, reader=None, owner=owner, only_held=only_held)
    return visit.render("limits_finder.html", found=found, search=search, owner=owner, only_held=only_held)


@screen("/limit", audience="admins")
def one_workspace(visit: PageVisit) -> Response:
    own = _limits_of(visit)
    label = label_of(visit.store, own["id"], reader=None)
    if label is None:
        raise no_such("workspace")
    return visit.render("limits.html", label=label, limits=own, typed=_as_typed(own))


@one_workspace.action("hold")
def place_hold(visit: PageVisit) -> Response:
    return _set(visit, {"hold": True}, "It is on hold. Nothing of it can be erased.")


@one_workspace.action("lift")
def lift_hold(visit: PageVisit) -> Response:
    return _set(visit, {"hold": False}, "The hold is lifted.")


@one_workspace.action("limits")
def save(visit: PageVisit) -> Response:
    typed, seen = visit.form.labels(*(name for name in _FIELDS if name in visit.form))
    edited = edited_fields(typed, seen, _as_typed(_limits_of(visit)))
    return _set(visit, {name: _amount(name, text) for name, text in edited.items()}, "Saved.")


def _limits_of(visit: PageVisit) -> WorkspaceLimits:
    return limits.get_limits(visit.store, visit.user, visit.query.text("of"))


def _set(visit: PageVisit, fields: dict[str, object], notice: str) -> Response:
    limits.set_limits(visit.store, visit.user, visit.query.text("of"), fields)
    return visit.redirect(visit.here(), notice)


def _as_typed(own: WorkspaceLimits) -> dict[str, str]:
    """Each limit in its field's unit. One that the workspace does not have is empty."""
    typed = {}
    for name, field in _FIELDS.items():
        amount = own.get(name)
        if isinstance(amount, int | float):
            typed[name] = f"{amount / field.unit:.9f}".rstrip("0").removesuffix(".")
        else:
            typed[name] = ""
    return typed


def _amount(name: str, text: str | None) -> float | None:
    """What was typed, as it is stored. An empty field gives None, which stands for the server's limit."""
    if text is None:
        return None
    field = _FIELDS[name]
    amount = _number(name, text) * field.unit
    is_whole = amount.is_integer()
    if name != "history_days":
        amount = round(amount)
    if not 0 < amount <= field.most or not (is_whole or field.takes_fractions):
        kind = "number" if field.takes_fractions else "whole number"
        fault = f"must be a {kind} above 0, and at most {int(field.most // field.unit):,}."
        example = "2 or 0.5" if field.takes_fractions else "2000"
        raise bad_argument(name, fault, f"Type only the number, such as {example}, or leave the field empty.")
    return amount


def _number(name: str, text: str) -> float:
    """A number with a decimal point or a decimal comma, or 0 if it is none. One that reads two ways is refused."""
    if unclear := _THOUSANDS_OR_FRACTION.fullmatch(text):
        whole, mark, rest = unclear.groups()
        if _FIELDS[name].takes_fractions:
            fraction = f"{whole}.{rest[:2]}" if rest.endswith("0") else f"{whole}.{rest}0"
            raise bad_argument(name, "can be read in two ways.", f"Type {whole}{rest} or {fraction}.")
        if mark == ".":
            raise bad_argument(name, "can be read in two ways.", f"Type only digits, such as {whole}{rest}.")
    if _GROUPED.fullmatch(text):
        return float(text.replace(",", ""))
    return float(text.replace(",", ".")) if _PLAIN.fullmatch(text) else 0.0
