"""Every setting of the server, with its default and its description for the manual.

Each is read from the environment as `CARREL_` and its name in capitals; `load_settings` does that. Those in
`STORED` are also kept in the database, and `Store.settings` has their stored values.
"""

import base64
import re
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import AnyUrl, ByteSize, Field, HttpUrl, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from carrel.datadir import default_data_dir
from carrel.errors import CarrelError
from carrel.local_paths import local_path

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30
STORED = ("history_days", "history_bytes", "upload_hours")
"""The settings by which users' data is deleted. Setting a variable changes the stored value; unset, it stays."""
_FOLDER_SETTINGS = ("data_dir", "template_dir", "cursor_dir", "cursor_home")
_WEBHOOK_SECRET = re.compile(r"whsec_([A-Za-z0-9+/]{32,})=*")
_CHARDET_ERAS = {"modern_web", "legacy_iso", "legacy_mac", "legacy_regional", "dos"}


def _size(default: int, description: str) -> Any:
    """A field for a positive number of bytes, which may be given as `10GB`."""
    return Field(ByteSize(default), gt=0, description=description)


def _limit(default: float, description: str) -> Any:
    """A field for a positive number."""
    return Field(default, gt=0, description=description)


class Settings(BaseSettings):
    """The settings of one installation. They do not change while a process runs."""

    model_config = SettingsConfigDict(env_prefix="CARREL_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Field(
        default_factory=default_data_dir,
        description="Workspaces, history and, by default, the database. Default: the user data directory.",
    )
    database_url: str | None = Field(
        None, repr=False, description="A PostgreSQL or SQLite URL. Default: SQLite in the data directory."
    )
    template_dir: Path | None = Field(
        None, description="The folder that a new case starts as a copy of. Default: the bundled template."
    )
    legacy_url: str | None = Field(
        None, repr=False, description="The database that `POST /v1/migrations/notes` reads."
    )
    cursor_dir: Path | None = Field(None, description="Cursor's `User` folder, for the `/v1/cursor/` routes.")
    cursor_home: Path | None = Field(
        None, description="Cursor's `~/.cursor` folder: transcripts and command-line chats."
    )
    public_url: str | None = Field(
        None, description="The address that people use when a proxy is in front, as `https://host`."
    )
    allowed_origins: str = Field(
        "", description="Origins whose pages may call `/v1` and MCP, comma-separated, as `https://host`."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="`debug`, `info`, `warning` or `error`."
    )
    log_reads: bool = Field(False, description="Also log the path of each file that a request reads.")
    webhook_url: HttpUrl | None = Field(
        None, repr=False, description="Where every workspace's changes are posted."
    )
    webhook_secret: str | None = Field(
        None, repr=False, description="Signs those posts: `whsec_` and 24 or more random bytes in Base64."
    )
    encodings: str = Field(
        "modern_web",
        description="What text that is not UTF-8 may be guessed to be, comma-separated: either encodings, as "
        "`windows-1252,cp850`, or some of `modern_web`, `legacy_iso`, `legacy_mac`, `legacy_regional` and `dos`.",
    )
    ocr: bool = Field(
        True, description="Recognise the text in scans and pictures, if `carrel[ocr]` is installed."
    )
    semantic_model: str | None = Field(
        None,
        description="With `carrel[semantic]`, the model that finds by meaning: a folder, or a name on the hub.",
    )
    scripts: bool = Field(True, description="Offer the tool `run_script`.")

    max_json_bytes: ByteSize = _size(16 * MIB, "The largest JSON body.")
    max_json_depth: int = _limit(64, "How deeply a JSON body may nest.")
    max_json_values: int = _limit(100_000, "The most values in a JSON body.")
    max_upload_bytes: ByteSize = _size(5 * GIB, "The largest raw upload.")
    max_path_bytes: ByteSize = _size(4 * KIB, "The longest path.")
    max_path_depth: int = _limit(64, "The most names in a path.")
    max_pattern_bytes: ByteSize = _size(4 * KIB, "The longest regular expression or glob.")
    max_result_chars: int = _limit(100_000, "The most characters in one tool result.")
    max_model_chars: int = Field(
        30_000, ge=2000, description="The most that a model is sent by one call, over MCP or as `text/plain`."
    )
    max_batch_changes: int = _limit(200, "The most changes in one call of `change_files`.")
    max_edit_bytes: ByteSize = _size(32 * MIB, "The largest file that is edited, or given a note header.")
    search_seconds: float = _limit(10, "How long one search runs before it returns what it has.")
    max_document_bytes: ByteSize = _size(200 * MIB, "The largest document, unpacked, read as text.")
    document_seconds: float = _limit(60, "How long the parser may take over one document.")
    script_seconds: float = _limit(30, "How long one script may run.")
    script_memory_bytes: ByteSize = _size(
        512 * MIB, "A script's memory. It reads files of a quarter of that."
    )
    script_output_chars: int = _limit(1_000_000, "The most that a script may print.")
    script_read_files: int = _limit(20_000, "The most files that a script may read.")
    script_write_bytes: ByteSize = _size(128 * MIB, "The most that a script may write.")
    max_workspace_bytes: ByteSize = _size(10 * GIB, "A workspace's quota of bytes.")
    max_workspace_files: int = _limit(200_000, "A workspace's quota of files.")
    max_workspace_folders: int | None = Field(
        None, gt=0, description="Its quota of folders. Default: as for files."
    )
    max_message_bytes: ByteSize | None = Field(
        None, gt=0, description="The most that its sessions' messages hold. Default: as for its files."
    )
    max_staged_bytes: ByteSize | None = Field(
        None, gt=0, description="The most in one user's staged uploads. Default: two workspaces' worth."
    )
    history_days: float = _limit(30, "How long changes, kept versions and checkpoints are kept. Stored.")
    history_bytes: ByteSize = _size(
        10 * GIB, "The most kept content for each workspace, as it lies on disk. Stored."
    )
    cache_bytes: ByteSize = _size(1 * GIB, "The most document text cached on disk.")
    index_bytes: ByteSize = _size(2 * GIB, "The most disk for the indexes of `find_passages`, all together.")
    search_cache_bytes: ByteSize = _size(64 * MIB, "The most memory that a worker gives to search filters.")
    upload_hours: float = _limit(24, "How long a staged upload is kept. Stored.")
    lock_seconds: float = _limit(60, "How long a change waits for its workspace before it answers 503.")
    wait_seconds: float = _limit(90, "How long a call waits for a thread, a parser or room for its body.")
    max_waiting: int = _limit(1000, "The most calls in one queue, such as a workspace's. The next gets 429.")
    database_seconds: float = _limit(15, "How long a call waits for a database that is locked or silent.")
    body_seconds: float = _limit(60, "The longest pause in sending a request, or in reading its answer.")
    body_memory_bytes: ByteSize = _size(64 * MIB, "The bodies that a worker holds at once. A user gets half.")
    scan_share: float = _limit(0.03, "The share of a core that a worker spends scanning for its listeners.")
    rate_limit: int = Field(0, ge=0, description="Requests a minute for each token. 0 is no limit.")
    sign_in_attempts: int = _limit(
        10, "Failed sign-ins for one name in 15 minutes. An address has ten times as many."
    )
    sign_in_hours: float = _limit(12, "How long a sign-in to the web page lasts.")

    @field_validator(*_FOLDER_SETTINGS, mode="before")
    @classmethod
    def _parse_local_path(cls, given: object) -> object:
        try:
            return local_path(given) if isinstance(given, str) else given
        except CarrelError as error:
            raise ValueError(error.detail.removesuffix(".")) from None

    @field_validator(*_FOLDER_SETTINGS)
    @classmethod
    def _make_absolute(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().resolve()

    @field_validator("public_url")
    @classmethod
    def _check_public_url(cls, url: str | None) -> str | None:
        if url and not url.lower().startswith(("http://", "https://")):
            raise ValueError(f"{url!r} has no scheme. Give it in full, as https://carrel.example.com")
        return url

    @field_validator("allowed_origins")
    @classmethod
    def _normalise_origins(cls, text: str) -> str:
        return ",".join(_normalise_origin(url.strip()) for url in text.split(",") if url.strip())

    @field_validator("webhook_secret")
    @classmethod
    def _check_webhook_secret(cls, secret: str | None, others: ValidationInfo) -> str | None:
        keys = webhook_keys(secret or "")
        if others.data.get("webhook_url") and not keys:
            raise ValueError("it must be set along with CARREL_WEBHOOK_URL")
        return secret

    @field_validator("encodings")
    @classmethod
    def _check_encodings(cls, text: str) -> str:
        names = [name.strip().lower() for name in text.split(",")]
        if not _CHARDET_ERAS.issuperset(names):
            import chardet

            # This raises ValueError for a name that it does not know.
            chardet.detect(b"a", include_encodings=names, no_match_encoding=names[0])
        return ",".join(names)


def webhook_keys(secrets: str) -> list[bytes]:
    """The key of each secret. While one replaces another there are two, with a space between."""
    keys = []
    for secret in secrets.split():
        found = _WEBHOOK_SECRET.fullmatch(secret)
        if found is None:
            raise ValueError("give `whsec_` and then what `openssl rand -base64 32` prints")
        keys.append(base64.b64decode(found[1] + "=="))
    return keys


def _normalise_origin(url: str) -> str:
    """Spell an origin as browsers send it: in lower case and Punycode, without a default port or a path."""
    if "://" not in url or "*" in url:
        raise ValueError(f"{url!r} is not an origin. Name each one in full, as https://app.example.com")
    parts = urlsplit(str(AnyUrl(url)))
    return f"{parts.scheme}://{parts.netloc}"


def load_settings(**overrides: Any) -> Settings:
    """Read the settings from the environment. Overrides that are not None take precedence."""
    try:
        return Settings(**{name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        variable = f"CARREL_{str(first['loc'][0]).upper()}"
        raise CarrelError(
            "invalid_argument", f"{variable}: {first['msg']}.", f"Correct {variable}, or unset it."
        ) from None
