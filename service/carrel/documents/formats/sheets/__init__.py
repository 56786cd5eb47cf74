"""The readers of spreadsheets. Each fills a `Grid`, in which a sheet is a page and a row is a line."""
