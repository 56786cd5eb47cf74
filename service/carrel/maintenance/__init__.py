"""Looking after the data directory: backup, restore, repair and clean-up."""
