"""Compares two texts as a reviewer would: changed words in their paragraph, moves, and a renumbering said once.

`differences` gives the result as data, and `describe` puts one difference into words. On the way, `paragraphs.py`
cuts a text into what is compared, `pairing.py` finds which paragraph became which, and `words.py` compares a pair.
"""

from carrel.text.comparing.describe import describe
from carrel.text.comparing.differences import Difference, differences
from carrel.text.comparing.paragraphs import Text

__all__ = ["Difference", "Text", "describe", "differences"]
