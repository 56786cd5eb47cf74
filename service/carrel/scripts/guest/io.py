"""`io.StringIO`, for reading a text or for collecting one."""

from typing import Any


class StringIO:
    def __init__(self, text: str = "", newline: Any = None) -> None:
        self._pieces = [text]
        self._position = 0

    def getvalue(self) -> str:
        if len(self._pieces) > 1:
            self._pieces = ["".join(self._pieces)]
        return self._pieces[0]

    def write(self, text: str) -> int:
        self._pieces.append(text)
        return len(text)

    def read(self, size: int = -1) -> str:
        rest = self.getvalue()[self._position :]
        text = rest if size < 0 else rest[:size]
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
        return iter(self.readlines())

    def __next__(self) -> str:
        line = self.readline()
        if not line:
            raise StopIteration
        return line

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *exception: Any) -> None:
        pass
