"""What happened in a workspace, and taking it back: the log, undo, checkpoints, pruning and events."""
