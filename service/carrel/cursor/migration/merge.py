"""A journalled change applied to a row that Cursor has written since. Where both changed it, Cursor wins."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from carrel.cursor.json_values import Object, as_text, dump, parse
from carrel.cursor.storage.database import Row

_ID_FIELDS = ("composerId", "tabId", "threadId", "bubbleId", "generationUUID", "id")
_ABSENT: Any = object()

_Key = tuple[str, int]


def identity(item: Any) -> str:
    if isinstance(item, dict):
        return next(filter(None, (as_text(item.get(field)) for field in _ID_FIELDS)), "")
    return as_text(item)


def entries(document: Any, chat_ids: Collection[str], depth: int = 2) -> Iterator[tuple[str, Object]]:
    """The headers and tabs of these chats in a list's JSON."""
    if isinstance(document, dict) and (chat_id := identity(document)) in chat_ids:
        yield chat_id, document
    elif depth and isinstance(document, dict | list):
        for inner in document.values() if isinstance(document, dict) else document:
            yield from entries(inner, chat_ids, depth - 1)


def document_of(row: Row | None) -> Any:
    return parse(row.get("value")) if row else None


@dataclass(frozen=True)
class Merge:
    spared: Collection[str] = ()  # ids whose entries stay as they are now
    removable: Collection[str] | None = None  # if set, the only ids whose entries may be taken out

    def row(self, base: Row | None, goal: Row | None, current: Row | None) -> Row | None:
        """`current` with the change from `base` to `goal` made in it."""
        if current is None:
            return goal if base is None else None
        now, was, wanted = document_of(current), document_of(base), document_of(goal)
        if not isinstance(now, dict | list):
            return current
        merged = self.value(
            _emptied(wanted) if was is None else was, _emptied(was) if wanted is None else wanted, now
        )
        columns = self.value(base, goal, current) if base and goal else current
        return dict(columns, value=current["value"] if merged == now else dump(merged, like=current["value"]))

    def value(self, base: Any, goal: Any, current: Any) -> Any:
        if base == goal:
            return current
        if isinstance(base, dict) and isinstance(goal, dict) and isinstance(current, dict):
            return self._object(base, goal, current)
        if isinstance(base, list) and isinstance(goal, list) and isinstance(current, list):
            return self._list(base, goal, current)
        if current == base and not (self.spared and any(entries(current, self.spared))):
            return goal
        if isinstance(base, dict | list) and goal is _ABSENT and type(current) is type(base):
            return self.value(base, _emptied(base), current)
        if isinstance(goal, dict | list) and base is _ABSENT and type(current) is type(goal):
            return self.value(_emptied(goal), goal, current)
        return current

    def _object(self, base: Object, goal: Object, current: Object) -> Object:
        merged = {}
        for name in current | goal:
            now = current.get(name, _ABSENT)
            if name not in self.spared:
                now = self.value(base.get(name, _ABSENT), goal.get(name, _ABSENT), now)
            if now is not _ABSENT:
                merged[name] = now
        return merged

    def _list(self, base: list[Any], goal: list[Any], current: list[Any]) -> list[Any]:
        if len(base) == len(goal) and all(isinstance(item, dict) and not identity(item) for item in base):
            changed = [self.value(*three) for three in zip(base, goal, current, strict=False)]
            return changed + current[len(changed) :]
        was, wanted, now = _keyed(base), _keyed(goal), _keyed(current)
        order = [key for key in now if key in wanted or key not in was or not self._may_remove(key[0])]
        after = 0
        for key in wanted:
            if key in now:
                after = order.index(key) + 1
            elif key not in was and key[0] not in self.spared:
                order.insert(after, key)
                after += 1
        return [self._item(key, was, wanted, now) for key in order]

    def _item(self, key: _Key, was: dict[_Key, Any], wanted: dict[_Key, Any], now: dict[_Key, Any]) -> Any:
        if key not in now:
            return wanted[key]
        if key in was and key in wanted and key[0] not in self.spared:
            return self.value(was[key], wanted[key], now[key])
        return now[key]

    def _may_remove(self, item_id: str) -> bool:
        return item_id not in self.spared and (self.removable is None or item_id in self.removable)


def _keyed(items: list[Any]) -> dict[_Key, Any]:
    """Items by their id, or else by their value, and by how many like them came before."""
    seen: Counter[str] = Counter()
    keyed = {}
    for item in items:
        name = identity(item) or json.dumps(item, sort_keys=True)
        keyed[name, seen[name]] = item
        seen[name] += 1
    return keyed


def _emptied(value: Any) -> Any:
    """The shape of a list's JSON with nothing in it."""
    if isinstance(value, dict):
        return {name: _emptied(inner) for name, inner in value.items() if isinstance(inner, dict | list)}
    return []
