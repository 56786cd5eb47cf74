"""Backups. `layout` says what one holds, `taking` writes it and `restoring` reads it."""
