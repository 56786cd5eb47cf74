"""Someone else's database: opening it, finding its tables, reading its values and archiving a table."""
