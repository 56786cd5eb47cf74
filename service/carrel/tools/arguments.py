"""What the tools' arguments have in common. Models are sent each description with every request."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from carrel.tools.name_escapes import unescape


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
