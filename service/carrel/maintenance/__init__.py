"""Looking after the data directory: backup and restore (`backups/`), repair (`doctor/`), clean-up and erasing users.

The commands `backup`, `restore` and `doctor` call these, and so do a server's background threads.
"""
