"""The base class of every tool's arguments, and the types of argument that several tools share.

Models are sent each `description` with every request. A subclass has no docstring, which would go into OpenAPI.
"""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from carrel.tools.name_escapes import unescape


def _flag_as_text(value: Any) -> Any:
    """Turn a boolean into text, which pydantic then refuses. It would take `true` itself for 1."""
    return str(value) if isinstance(value, bool) else value


Path = Annotated[str, AfterValidator(unescape)]
"""A path in the workspace, in which the escapes that a model was shown are undone."""
Count = Annotated[int, Field(ge=1), BeforeValidator(_flag_as_text)]
CountFromZero = Annotated[int, Field(ge=0), BeforeValidator(_flag_as_text)]
ExpectedVersion = Annotated[str | None, Field(description="Refuse unless the file still has this version.")]
PageToken = Annotated[str | None, Field(description="next_cursor of a truncated result.")]


class Arguments(BaseModel):
    """A tool's arguments, one field for each. An unknown argument is refused."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_optionals(cls, given: Any) -> Any:
        """For an optional argument, `null` and the empty string mean its default."""
        if not isinstance(given, dict):
            return given
        if None not in given.values() and "" not in given.values():
            return given
        optional = {name for name, field in cls.model_fields.items() if not field.is_required()}
        return {
            name: value for name, value in given.items() if value not in (None, "") or name not in optional
        }
