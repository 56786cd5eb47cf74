"""What the symbol fonts draw. A document stores `þ` or U+F0FE where Wingdings shows a ticked box."""

UNKNOWN = "\ufffd"
TICKED, UNTICKED = "☒", "☐"


def _codes(runs: dict[int, str]) -> dict[int, str]:
    """From runs of characters, each under the code of its first."""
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


def in_font(text: str, font: str) -> str:
    """The text as that font shows it."""
    name = font.lower().replace(" ", "").removesuffix("mt").removesuffix("-regular")
    if (codes := _FONTS.get(name)) is None:
        return text.replace("\uf0b7", "•").replace("\uf0a7", "▪")  # Word's bullets outlive their font's name
    return "".join(_drawn(char, codes) for char in text)


def _drawn(char: str, codes: dict[int, str]) -> str:
    page, code = divmod(ord(char), 0x100)
    return codes.get(code, UNKNOWN) if page in (0x00, 0xF0) and code >= 0x20 else char
