"""Text within a document that declares its charset, as mail and HTML do, though not always rightly."""

import codecs
from contextlib import suppress

from carrel.text import encodings

# Programs write the first name, and use the letters of the second.
_MEANT = {"iso8859-1": "cp1252", "iso8859-9": "cp1254", "gb2312": "gb18030", "gbk": "gb18030"}
_MEANT |= {"shift_jis": "cp932", "euc_kr": "cp949", "big5": "cp950", "iso2022_jp": "iso2022_jp_ext"}
_LABELS = {"windows-874": "cp874", "windows-31j": "cp932", "iso-8859-8-i": "iso8859-8", "x-sjis": "cp932"}


def decode(data: bytes, declared: str | None, candidates: str) -> tuple[str, str | None]:
    """The text, and the name of its encoding if that is a guess. `candidates` is the setting `encodings`."""
    # Other encodings seldom pass for UTF-8 by chance, while a converted file often keeps its old declaration.
    is_plain = encodings.by_bom(data) or (not data.isascii() and encodings.is_valid_utf8(data))
    if declared and not is_plain:
        with suppress(LookupError, ValueError):
            codec = codecs.lookup(_LABELS.get(declared.lower(), declared)).name
            return data.decode(_MEANT.get(codec, codec)), None
    encoding = encodings.detect(data, candidates, complete=False) or encodings.UTF8
    return encoding.show(data.removeprefix(encoding.bom)), encoding.name if encoding.guessed else None
