"""Translates text in the symbol fonts to Unicode.

A document stores `þ` or U+F0FE where Wingdings shows a ticked box. `in_font` gives the box.
"""

UNKNOWN = "\ufffd"
TICKED = "☒"
UNTICKED = "☐"


def _codes(runs: dict[int, str]) -> dict[int, str]:
    """Make a font's table from runs of characters, each under the code of its first."""
    return {first + offset: char for first, run in runs.items() for offset, char in enumerate(run)}


_FONTS = {
    "symbol": _codes(
        {
            0x20: " !∀#∃%&∋()∗+,−./0123456789:;<=>?",
            0x40: "≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_",
            0x60: "‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼",
            0xA0: "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵",
            0xC0: "ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓",
            0xE0: "◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪",
            0xF1: "⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭",
        }
    ),
    "wingdings": _codes(
        {
            0x20: " ✏✂",
            0x28: "☎✆✉",
            0x3F: "✍",
            0x43: "👍👎☜☞☝☟✋☺😐☹",
            0x6C: "●❍■☐☐❑❒⬧⧫◆❖⬥☒",
            0x80: "⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿",
            0x9E: "·•▪○○○◉◎○▪☐",
            0xAA: "✦★✶",
            0xD8: "➢",
            0xDF: "←→↑↓↖↗↙↘←→↑↓↖↗↙↘⇦⇨⇧⇩⬄⇳",
            0xFB: "✗✓☒☑",
        }
    ),
    "wingdings2": _codes({0x20: " ", 0x2A: "☐", 0x4F: "✗✓☒☑☒☒", 0x95: "•••●○", 0xA1: "■■☐☐"}),
    "wingdings3": _codes({0x20: " ", 0x70: "▲▼△▽◀▶◁▷", 0x7D: "▶"}),
    "webdings": _codes({0x20: " ", 0x33: "◀▶▲▼", 0x61: "✓", 0x63: "☐", 0x67: "■", 0x6E: "●", 0x72: "✗"}),
}


def check_box(is_ticked: bool) -> str:
    return TICKED if is_ticked else UNTICKED


def in_font(text: str, font: str) -> str:
    """Return the text as that font shows it."""
    name = font.lower().replace(" ", "").removesuffix("mt").removesuffix("-regular")
    codes = _FONTS.get(name)
    if codes is None:
        return text.replace("\uf0b7", "•").replace("\uf0a7", "▪")  # Word's bullets outlive their font's name
    return "".join(_translate(char, codes) for char in text)


def _translate(char: str, codes: dict[int, str]) -> str:
    """A symbol's code is stored as it is, or in the private use area from U+F000."""
    high_byte, code = divmod(ord(char), 0x100)
    if high_byte in (0x00, 0xF0) and code >= 0x20:
        return codes.get(code, UNKNOWN)
    return char
