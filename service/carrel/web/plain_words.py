"""Rewording the core's sentences, which are written for programs and models, for people.

Ids, backticks and advice about arguments go. What stands in quotation marks is the user's own text, and stays.
"""

import re

from carrel.db.stored_values import ID_PATTERN

_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)"""
_PIECE = re.compile(
    rf"(?P<aside> \({ID_PATTERN}\))"
    rf"|(?:(?P<article>[Tt]he|no) (?:case|session|migration) )?(?P<id>'{ID_PATTERN}'|\b{ID_PATTERN}\b)"
    rf"|{_QUOTED}"
    r"|`(?P<code>[^`]+)`"
)
_FOR_PROGRAMS = re.compile(r"`[a-z_]+`|\b[a-z]+_(?:files?|directory|script|history|passages)\b|\b\w+=\w")
_SENTENCE = re.compile(rf"(?:{_QUOTED}|.)+?(?:[.?](?= |$)|$)")
_NOUNS = {"migration": "move or copy", "ws": "workspace", "ref": "reference"}
_NAMES_A_VIEW = ', which view="image" shows'
_NEEDS_OCR = "which only `carrel[ocr]` reads"


def plain(text: str) -> str:
    """A statement of the core's, such as an error's detail or the reason why a file was skipped."""
    return _PIECE.sub(_reworded, without_package_names(text).replace(_NAMES_A_VIEW, ""))


def plain_advice(hint: str) -> str:
    """A hint, without those of its sentences that name a tool or an argument."""
    sentences = _SENTENCE.findall(hint)
    kept = [each for each in sentences if not _FOR_PROGRAMS.search(re.sub(_QUOTED, "", each))]
    return plain("".join(kept).strip())


def without_package_names(text: str) -> str:
    """This much is safe for a document's text too, in which Carrel marks the parts that it did not read."""
    return text.replace(_NEEDS_OCR, "and this server is not set up to recognise text")


def _reworded(piece: re.Match[str]) -> str:
    if piece["aside"]:
        return ""
    if piece["id"]:
        kind = piece["id"].strip("'").partition("_")[0]
        noun = _NOUNS.get(kind, kind)
        if piece["article"] == "no":
            return f"no such {noun}"
        before = piece.string[: piece.start()]
        starts_sentence = not before or before.endswith(". ")
        return f"That {noun}" if starts_sentence else f"that {noun}"
    return piece["code"] or piece[0]
