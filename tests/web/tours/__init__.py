"""Tours of the screens, for the accessibility test and for `checks.screenshots`.

Each module here has a generator `tour(page, admin, folder)`, which makes what it needs, brings each
screen up in turn and yields its name. `page` is signed in as the user `admin`, `admin` is that
user's Api, and `folder` is an empty folder. There is also a user `member`.
"""

import importlib
import pkgutil

NAMES = [module.name for module in pkgutil.iter_modules(__path__)]


def load(name):
    return importlib.import_module(f"{__name__}.{name}").tour
