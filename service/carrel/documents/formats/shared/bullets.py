"""Tells which paragraphs of a slide have a bullet. Most inherit that, from the slide's layout or its master."""

from xml.etree.ElementTree import Element

from carrel.documents.formats.shared.package import DAMAGE_ERRORS, OfficePart, name_of

_HAS_BULLET = {"buNone": False, "buChar": True, "buBlip": True, "buAutoNum": True}
_PLACEHOLDER = "*/{*}nvPr/{*}ph"
_BODY_TYPES = ("body", "obj", "subTitle")


class Bullets:
    """The list styles that the shapes of one slide inherit."""

    def __init__(self, layout: Element | None = None, master: Element | None = None) -> None:
        self._layout_shapes = [] if layout is None else layout.findall(".//{*}sp")
        self._body_style = None if master is None else master.find("{*}txStyles/{*}bodyStyle")

    def has_bullet(self, shape: Element, paragraph: Element) -> bool:
        level = f"{{*}}lvl{depth_of(paragraph) + 1}pPr"
        inherited = [style.find(level) for style in self._styles_of(shape) if style is not None]
        for properties in [paragraph.find("{*}pPr"), *inherited]:
            for setting in () if properties is None else properties:
                if name_of(setting) in _HAS_BULLET:
                    return _HAS_BULLET[name_of(setting)]
        return False

    def _styles_of(self, shape: Element) -> list[Element | None]:
        """The list styles of a shape, the nearest first."""
        styles = [shape.find("{*}txBody/{*}lstStyle")]
        placeholder = shape.find(_PLACEHOLDER)
        if placeholder is None or placeholder.get("type", "obj") not in _BODY_TYPES:
            return styles
        for model in self._layout_shapes:
            in_layout = model.find(_PLACEHOLDER)
            if in_layout is not None and in_layout.get("idx") == placeholder.get("idx"):
                styles.append(model.find("{*}txBody/{*}lstStyle"))
        return [*styles, self._body_style]


class DeckBullets:
    """Gives each slide its `Bullets`. A layout is read once, however many slides have it."""

    def __init__(self) -> None:
        self._by_layout: dict[OfficePart, Bullets] = {}

    def of(self, slide: OfficePart) -> Bullets:
        for layout in slide.related("slideLayout"):
            if layout not in self._by_layout:
                self._by_layout[layout] = _read_bullets(layout)
            return self._by_layout[layout]
        return Bullets()


def depth_of(paragraph: Element) -> int:
    """How far a paragraph is indented in its list, from 0."""
    properties = paragraph.find("{*}pPr")
    return 0 if properties is None else int(properties.get("lvl", 0))


def _read_bullets(layout: OfficePart) -> Bullets:
    try:
        masters = [master.root() for master in layout.related("slideMaster")]
        return Bullets(layout.root(), *masters[:1])
    except DAMAGE_ERRORS:  # the slide's own text can still be read
        return Bullets()
