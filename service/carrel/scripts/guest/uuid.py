"""`uuid.uuid4`, as text and as `hex`."""

import random


class _RandomId:
    def __init__(self) -> None:
        source = random.Random()  # of its own, since the script may have seeded the module's
        digits = [source.choice("0123456789abcdef") for _ in range(32)]
        digits[12] = "4"
        digits[16] = source.choice("89ab")
        self.hex = "".join(digits)

    def __str__(self) -> str:
        return "-".join([self.hex[:8], self.hex[8:12], self.hex[12:16], self.hex[16:20], self.hex[20:]])

    def __repr__(self) -> str:
        return f"UUID('{self}')"


def uuid4() -> _RandomId:
    return _RandomId()
