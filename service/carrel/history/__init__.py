"""What happened in a workspace, and taking it back. `change/` writes the rows of history, and this package reads
them.

- The log: `log.py`, `lineage.py`, `whereabouts.py`, `earlier_versions.py` and `events.py`.
- Undo: `undo.py` has the calls. `timeline.py` works out what became of each file, `undo_plans.py` chooses the
  changes, and `revert_rules.py` plans their reverse.
- Checkpoints: `checkpoints.py` and `checkpoint_restore.py`.
- Upkeep: `outside_changes.py` scans for other programs' changes, and `pruner.py` deletes old history.
- `review/` prepares all this for the web page.
"""
