"""`types.SimpleNamespace`. Monty cannot list an object's attributes, so those that are added later are not known."""

from typing import Any


class SimpleNamespace:
    def __init__(self, /, **values: Any) -> None:
        self._first_names = list(values)
        for name, value in values.items():
            setattr(self, name, value)

    def __eq__(self, other: object) -> bool:
        if other is not self and isinstance(other, SimpleNamespace):
            raise TypeError("namespaces cannot be compared here: compare their attributes, or use dicts")
        return other is self

    def __repr__(self) -> str:
        shown = [f"{name}={getattr(self, name)!r}" for name in self._first_names]
        return "namespace(" + ", ".join([*shown, "..."]) + ")"
