"""The encodings that a person can choose under "Read this file as", each with the writing that it is for."""

from contextlib import suppress
from typing import NamedTuple

ENCODING_CHOICES = {
    "utf-8": "Unicode",
    "utf-16-le": "Unicode",
    "utf-16-be": "Unicode",
    "windows-1252": "Western",
    "iso-8859-15": "Western",
    "mac-roman": "Western, Mac",
    "cp850": "Western, DOS",
    "windows-1250": "Central European",
    "iso-8859-2": "Central European",
    "windows-1257": "Baltic",
    "windows-1251": "Cyrillic",
    "koi8-r": "Cyrillic",
    "cp866": "Cyrillic, DOS",
    "windows-1253": "Greek",
    "windows-1254": "Turkish",
    "windows-1255": "Hebrew",
    "windows-1256": "Arabic",
    "windows-1258": "Vietnamese",
    "cp874": "Thai",
    "cp932": "Japanese, Shift JIS",
    "euc-jp": "Japanese",
    "gb18030": "Chinese, simplified",
    "big5": "Chinese, traditional",
    "cp949": "Korean",
}


class Reading(NamedTuple):
    """How some of a file reads in one encoding."""

    encoding: str
    writing: str
    sample: str


def other_readings(samples: list[str], encoding: str) -> list[Reading]:
    """How the first samples of a file in `encoding` would read in each other one. Those that read alike come once."""
    shown = " … ".join(samples[:2])
    data = shown.encode(encoding, "ignore")
    readings: dict[str, Reading] = {}
    for name, writing in ENCODING_CHOICES.items():
        with suppress(UnicodeDecodeError):
            sample = data.decode(name)
            if sample != shown and not name.startswith("utf-16"):
                readings.setdefault(sample, Reading(name, writing, sample))
    return list(readings.values())
