"""How much of a page a picture must take to matter. One below all of them is a logo or an ornament."""

SCAN = 0.3
"""From here on it is taken for a scanned page."""
FIGURE = 0.1
"""From here on it may hold text that a reader would miss."""
SNIPPET = 0.015
"""From here on it may be a pasted sentence."""
