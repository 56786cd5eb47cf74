"""Presentations. Each slide is a page."""
