"""One workspace: who may reach it, how it is made and deleted, its quota, and how a change is recorded."""
