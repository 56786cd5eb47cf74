"""What each tool takes. Models are sent these descriptions with every request, so they are short."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from carrel.files.changing.writing import WriteMode
from carrel.tools.escapes import unescape


def _not_a_flag(value: Any) -> Any:
    """Pydantic would take `true` for 1."""
    return str(value) if isinstance(value, bool) else value


Path = Annotated[str, AfterValidator(unescape)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_not_a_flag)]
CountFromZero = Annotated[int, Field(ge=0), BeforeValidator(_not_a_flag)]
ExpectedVersion = Annotated[str | None, Field(description="Refuse unless the file still has this version.")]
PageToken = Annotated[str | None, Field(description="next_cursor of a truncated result.")]


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _null_and_empty_are_the_default(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not (None in given.values() or "" in given.values()):
            return given
        optional = {name for name, field in cls.model_fields.items() if not field.is_required()}
        return {
            name: value for name, value in given.items() if value not in (None, "") or name not in optional
        }


class ListFiles(Arguments):
    path: Path = "."
    pattern: str | None = Field(None, description="Glob, such as *.md.")
    recursive: bool = Field(False, description="Include all subfolders.")
    limit: Count = 1000
    cursor: PageToken = None


class ReadFile(Arguments):
    path: Path
    offset: Count = Field(1, description="First line.")
    limit: Count = Field(2000, description="Number of lines.")
    version: str | None = Field(None, description="An earlier one, from file_history.")
    cursor: PageToken = None


class WriteFile(Arguments):
    path: Path
    content: str
    description: str | None = Field(None, description="For a note: one line that listings show.")
    mode: WriteMode = "overwrite"
    expected_version: ExpectedVersion = None


class EditFile(Arguments):
    path: Path
    old_text: str = Field(description="Exactly as in the file, without line numbers.")
    new_text: str
    replace_all: bool = False
    expected_version: ExpectedVersion = None


class DeleteFile(Arguments):
    path: Path
    recursive: bool = Field(False, description="Needed for a folder with content.")


class MoveFile(Arguments):
    source: Path
    destination: Path = Field(description="The whole new path.")
    overwrite: bool = False


class CreateDirectory(Arguments):
    path: Path


class SearchFiles(Arguments):
    pattern: str = Field(description="Regular expression, without lookaround or backreferences.")
    path: Path = "."
    glob: str | None = Field(None, description="Only files like this, such as *.md.")
    literal: bool = Field(False, description="The pattern is plain text.")
    ignore_case: bool = False
    context: CountFromZero = Field(0, description="Lines around each match.")
    limit: Count = 100
    cursor: PageToken = None


class FileHistory(Arguments):
    path: Path | None = None
    limit: Count = 50
    cursor: PageToken = None


class RestoreFile(Arguments):
    path: Path
    version: str | None = Field(None, description="From file_history. Replaces the content.")
    change_id: Count | None = Field(None, description="From file_history.")
    expected_version: ExpectedVersion = None
    force: bool = Field(False, description="Replace later changes that are in the way.")
