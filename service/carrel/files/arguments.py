"""Checks of the arguments that `read_file`, `list_files` and the searches share. Each raises if it is not met."""

from carrel.errors import CarrelError, bad_argument


def check_at_least(name: str, value: int, least: int) -> None:
    if value < least:
        raise bad_argument(
            name, f"is {value}.", f"Give {least} or more, or leave `{name}` out.", for_programs=True
        )


def check_pattern_size(pattern: str, max_bytes: int) -> None:
    size = len(pattern.encode(errors="replace"))
    if size > max_bytes:
        raise CarrelError(
            "too_large", f"The pattern has {size} bytes; the limit is {max_bytes:d}.", "Use a shorter one."
        )


def check_page_token_path(path: str, top: str, prefix: str) -> None:
    """A page token's path lies in the folder, or is the file, that the call names. `prefix` is for below it."""
    if path != top and not path.startswith(prefix):
        raise CarrelError(
            "invalid_argument",
            "The cursor belongs to a call with another `path`.",
            "Pass `next_cursor` with the same other arguments, or leave `cursor` out.",
            for_programs=True,
            argument="path",
        )
