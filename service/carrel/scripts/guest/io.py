"""`io.StringIO`."""

from typing import Any


class StringIO:
    def __init__(self, initial_value: str = "", newline: Any = "\n") -> None:
        if newline is None:
            initial_value = initial_value.replace("\r\n", "\n").replace("\r", "\n")
        self._pieces = [initial_value]
        self._length = len(initial_value)
        self._position = 0

    def getvalue(self) -> str:
        if len(self._pieces) > 1:
            self._pieces = ["".join(self._pieces)]
        return self._pieces[0]

    def write(self, text: str) -> int:
        end = self._position + len(text)
        if self._position == self._length:
            self._pieces.append(text)
        else:
            old = self.getvalue()
            self._pieces = [old[: self._position].ljust(self._position, "\0"), text, old[end:]]
        self._position = end
        self._length = max(self._length, end)
        return len(text)

    def read(self, size: int = -1) -> str:
        end = self._length if size < 0 else self._position + size
        text = self.getvalue()[self._position : end]
        self._position += len(text)
        return text

    def readline(self) -> str:
        end = self.getvalue().find("\n", self._position)
        return self.read(end + 1 - self._position if end >= 0 else -1)

    def readlines(self) -> list[str]:
        *whole, last = self.read().split("\n")
        lines = [line + "\n" for line in whole]
        return [*lines, last] if last else lines

    def seek(self, position: int) -> None:
        self._position = position

    def close(self) -> None:
        pass

    def __iter__(self) -> Any:
        start = self._position
        lines = self.readlines()
        self._position = start
        return map(self._pass_over, lines)

    def _pass_over(self, line: str) -> str:
        self._position += len(line)
        return line

    def __next__(self) -> str:
        line = self.readline()
        if not line:
            raise StopIteration
        return line

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *exception: Any) -> None:
        pass
