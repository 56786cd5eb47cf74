"""The layout of the data directory, and the location of the folders that ship with Carrel."""

from pathlib import Path

NOTES = "Notes"  # the folder for notes that every workspace has


def default_data_dir() -> Path:
    """The system's usual folder for a user's application data."""
    from platformdirs import user_data_path

    return user_data_path("carrel", appauthor=False)


def bundled(name: str) -> Path:
    """A top-level folder of the project: beside `service/` in a checkout, inside the package in a wheel."""
    package = Path(__file__).parent
    if package.parent.name == "service":
        return package.parent.parent / name
    return package / "_bundled" / name


class DataDir:
    """The data directory's layout. `docs/operator.md` says what each part is for."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.database = root / "carrel.db"
        self.admin_token = root / "admin.token"
        self.workspaces = root / "workspaces"
        self.trash = root / "trash"
        self.history = root / "history"
        self.uploads = root / "uploads"
        self.archives = root / "archives"
        self.cursor = root / "cursor"
        self.cache = root / "cache"
        self.locks = root / "locks"
        self.reserve = self.locks / "reserve"

    def exists(self) -> bool:
        """Whether Carrel has been set up in this directory."""
        return self.workspaces.is_dir() or self.database.exists()

    def create(self) -> None:
        """Create the folders that every installation needs, where they are missing."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in (self.workspaces, self.trash, self.history, self.uploads, self.cache, self.locks):
            folder.mkdir(exist_ok=True)
