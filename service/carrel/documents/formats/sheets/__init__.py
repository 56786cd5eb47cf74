"""Spreadsheets. Each sheet is a page, and each row a line."""
