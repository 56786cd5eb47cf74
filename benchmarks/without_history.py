"""The `carrel` command with a recorder that records nothing, as a baseline. Carrel itself has no such switch.

Access, the lock, the jail, the plan and the durable write all stay.
"""

from unittest.mock import patch

from carrel.change.old_content import OldContent
from carrel.change.recorder import Recorder
from carrel.cli.main import main


def _nothing(*arguments: object, **options: object) -> None: ...


if __name__ == "__main__":
    with (
        patch.multiple(Recorder, keep_new=_nothing, record=_nothing),
        patch.multiple(OldContent, keep_ahead=_nothing, keep_displaced=lambda *arguments: {}),
    ):
        main()
