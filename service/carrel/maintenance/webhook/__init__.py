"""The webhook, which posts every workspace's changes to `CARREL_WEBHOOK_URL`. Start at `sender.py`.

The queue is history itself. A workspace's changes are numbered under its lock, so they become visible in order, and
the id of the last one delivered says all that is left to send (`positions.py`). `messages.py` words and signs them.
"""
