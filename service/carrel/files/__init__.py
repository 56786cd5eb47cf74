"""Reading, listing and changing the files of one jail. Nothing here knows the database."""
