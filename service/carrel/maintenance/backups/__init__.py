"""Backups. `layout` says what one holds, `create_backup` writes it and `restore_backup` reads it."""
