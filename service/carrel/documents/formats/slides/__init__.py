"""The readers of presentations. Each slide is a page."""
