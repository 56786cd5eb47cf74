"""Cases and their members; sessions, their messages, and the uploads that they start with."""
