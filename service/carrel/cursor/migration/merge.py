"""A three-way merge of JSON, for applying a journalled change to a row that Cursor has written since.

The change leads from `base` to `goal`, and `current` is what the database has now. The result is `current` with
that change made in it. Where both changed the same value, Cursor wins.
"""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from carrel.cursor.json_values import Object, as_text, dump_json, first_text, inner_values, parse_json
from carrel.cursor.storage.database import StoredRow

_ID_FIELDS = ("composerId", "tabId", "threadId", "bubbleId", "generationUUID", "id")
_ABSENT: Any = object()  # stands for a field that an object does not have


class _ItemKey(NamedTuple):
    """Identifies an item in each version of a list."""

    id: str  # its id, or if it has none, its JSON
    occurrence: int  # how many like it come before


@dataclass(frozen=True)
class ThreeWayMerge:
    """The merge, with the entries that it must leave alone. Start at `merge_row`."""

    spared_ids: Collection[str] = ()  # their entries stay as they are now
    removable_ids: Collection[str] | None = None  # if set, only their entries may be taken out

    def merge_row(
        self, base: StoredRow | None, goal: StoredRow | None, current: StoredRow | None
    ) -> StoredRow | None:
        """Merge a row's columns, and the JSON in its `value`. None stands for a row that does not exist."""
        if current is None:
            return goal if base is None else None
        current_json = document_of(current)
        if not isinstance(current_json, dict | list):
            return current
        base_json = document_of(base)
        goal_json = document_of(goal)
        # A row that the change adds or deletes counts as empty on its other side.
        merged_json = self.merge_value(
            _emptied(goal_json) if base_json is None else base_json,
            _emptied(base_json) if goal_json is None else goal_json,
            current_json,
        )
        columns = self.merge_value(base, goal, current) if base and goal else current
        if merged_json == current_json:
            return dict(columns, value=current["value"])
        return dict(columns, value=dump_json(merged_json, like=current["value"]))

    def merge_value(self, base: Any, goal: Any, current: Any) -> Any:
        """Merge any JSON value."""
        if base == goal:
            return current
        if isinstance(base, dict) and isinstance(goal, dict) and isinstance(current, dict):
            return self._merge_object(base, goal, current)
        if isinstance(base, list) and isinstance(goal, list) and isinstance(current, list):
            return self._merge_list(base, goal, current)
        if current == base and not (self.spared_ids and any(find_entries(current, self.spared_ids))):
            return goal
        # The change removes or adds a whole object or list, and Cursor has put something of its own into it.
        if isinstance(base, dict | list) and goal is _ABSENT and type(current) is type(base):
            return self.merge_value(base, _emptied(base), current)
        if isinstance(goal, dict | list) and base is _ABSENT and type(current) is type(goal):
            return self.merge_value(_emptied(goal), goal, current)
        return current

    def _merge_object(self, base: Object, goal: Object, current: Object) -> Object:
        merged = {}
        for name in current | goal:
            value = current.get(name, _ABSENT)
            if name not in self.spared_ids:
                value = self.merge_value(base.get(name, _ABSENT), goal.get(name, _ABSENT), value)
            if value is not _ABSENT:
                merged[name] = value
        return merged

    def _merge_list(self, base: list[Any], goal: list[Any], current: list[Any]) -> list[Any]:
        """Match the items by their ids. Objects without ids are matched by position, if the length stays."""
        if len(base) == len(goal) and all(isinstance(item, dict) and not _id_of(item) for item in base):
            by_position = [self.merge_value(*versions) for versions in zip(base, goal, current, strict=False)]
            return by_position + current[len(by_position) :]
        base_items = _by_key(base)
        goal_items = _by_key(goal)
        current_items = _by_key(current)
        merged = []
        for key in self._merge_order(base_items, goal_items, current_items):
            if key not in current_items:
                merged.append(goal_items[key])
            elif key in base_items and key in goal_items and key.id not in self.spared_ids:
                merged.append(self.merge_value(base_items[key], goal_items[key], current_items[key]))
            else:
                merged.append(current_items[key])
        return merged

    def _merge_order(
        self, base: Collection[_ItemKey], goal: Collection[_ItemKey], current: Collection[_ItemKey]
    ) -> list[_ItemKey]:
        """The current order without the items that go, and with each new one after its neighbour in `goal`."""
        removed = {key for key in base if key not in goal and self._may_remove(key.id)}
        order = [key for key in current if key not in removed]
        insert_at = 0
        for key in goal:
            if key in current:
                insert_at = order.index(key) + 1
            elif key not in base and key.id not in self.spared_ids:
                order.insert(insert_at, key)
                insert_at += 1
        return order

    def _may_remove(self, item_id: str) -> bool:
        if item_id in self.spared_ids:
            return False
        return self.removable_ids is None or item_id in self.removable_ids


def document_of(row: StoredRow | None) -> Any:
    """The JSON in a row's `value`, or None."""
    return parse_json(row.get("value")) if row else None


def find_entries(document: Any, ids: Collection[str], depth: int = 2) -> Iterator[tuple[str, Object]]:
    """The entries with these ids in a list's JSON, such as chats' headers and tabs, each with its id."""
    if isinstance(document, dict) and (entry_id := _id_of(document)) in ids:
        yield entry_id, document
    elif depth > 0:
        for inner in inner_values(document):
            yield from find_entries(inner, ids, depth - 1)


def entries_in_row(row: StoredRow | None, ids: Collection[str]) -> dict[str, Object]:
    """`find_entries` in a row's JSON, by id."""
    return dict(find_entries(document_of(row), ids))


def _id_of(item: Any) -> str:
    """An object's id. A string is its own id, and anything else has none."""
    return first_text(item, *_ID_FIELDS) if isinstance(item, dict) else as_text(item)


def _by_key(items: list[Any]) -> dict[_ItemKey, Any]:
    occurrences: Counter[str] = Counter()
    by_key = {}
    for item in items:
        item_id = _id_of(item) or json.dumps(item, sort_keys=True)
        by_key[_ItemKey(item_id, occurrences[item_id])] = item
        occurrences[item_id] += 1
    return by_key


def _emptied(value: Any) -> Any:
    """The shape of a list's JSON with nothing in it."""
    if isinstance(value, dict):
        return {name: _emptied(inner) for name, inner in value.items() if isinstance(inner, dict | list)}
    return []
