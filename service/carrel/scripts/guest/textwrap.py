"""The common functions of `textwrap`. Lines break only at spaces, and runs of them become one."""


def wrap(text: str, width: int = 70) -> list[str]:
    lines: list[str] = []
    for word in text.split():
        if lines and len(lines[-1]) + 1 + len(word) <= width:
            lines[-1] += " " + word
        else:
            lines.append(word)
    return lines


def fill(text: str, width: int = 70) -> str:
    return "\n".join(wrap(text, width))


def shorten(text: str, width: int, placeholder: str = " [...]") -> str:
    whole = " ".join(text.split())
    if len(whole) <= width:
        return whole
    first = wrap(whole, width - len(placeholder))[0]
    return first + placeholder if len(first + placeholder) <= width else placeholder.lstrip()


def dedent(text: str) -> str:
    lines = text.split("\n")
    indents = [line[: len(line) - len(line.lstrip())] for line in lines if line.strip()]
    margin = min([len(indent) for indent in indents], default=0)
    while len({indent[:margin] for indent in indents}) > 1:
        margin -= 1
    return "\n".join([line[margin:] if line.strip() else "" for line in lines])


def indent(text: str, prefix: str) -> str:
    return "\n".join([prefix + line if line.strip() else line for line in text.split("\n")])
