"""The one way to change a workspace's files: a plan is made in private, published as one transaction, and
recorded.

Start with `run.py`, which calls the rest in order:

- `plan.py` collects a call's changes in memory.
- `publish.py` turns the plan into steps (`steps.py`, `put_step.py`), which `transaction.py` takes or reverses.
- `recorder.py` commits the history's rows, the kept content and the quota's counts.
- `recovery.py` finishes or reverses a change that a kill cut off.
"""
