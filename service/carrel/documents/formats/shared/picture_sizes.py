"""How much of a page a picture must take to matter. One below both is reported as a small picture."""

SCAN = 0.3
"""From here on it is taken for a scanned page."""
FIGURE = 0.1
"""From here on it may hold text that a reader would miss."""
