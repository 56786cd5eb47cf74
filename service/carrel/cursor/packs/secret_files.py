"""Telling by its name that a project's file holds secrets.

Cursor takes a snapshot of every file that is saved, also of one that no chat ever saw. Those of such files stay out
of a pack, which is not encrypted and is made to be carried about.
"""

import re
from pathlib import PurePosixPath

_SECRET_NAMES = re.compile(
    r"""
      \.env(rc|[._-].*)?
    | \.(netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials|dev\.vars)
    | id_(rsa|dsa|ecdsa|ed25519).*
    | \.?(credentials|secrets?)(\.(json|ya?ml|toml|ini|txt))?
    | .*\.(env|pem|key|p8|p12|pfx|ppk|jks|keystore|tfvars)
    """,
    re.IGNORECASE | re.VERBOSE,
)


def is_named_like_secrets(path: str) -> bool:
    return bool(_SECRET_NAMES.fullmatch(PurePosixPath(path).name))
