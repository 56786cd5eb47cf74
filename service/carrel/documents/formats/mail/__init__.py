"""The readers of mail: `eml`, `mbox` and Outlook's `msg`. What they share is in `mime.py`."""
