"""The base of every typed record that is read from or written to JSON."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError


class Record(BaseModel):
    """Frozen, and strict about keys. A field's docstring becomes its description in the schema."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, protected_namespaces=(), defer_build=True
    )

    def changed(self, **fields: Any) -> Self:
        """A copy with these fields replaced, and checked again."""
        return self.model_validate(dict(self) | fields)


def first_problem(error: ValidationError, *prefix: str) -> str:
    """As "at graphs.0.role: Field required". Another format version explains all the rest, so it comes first."""
    first = min(error.errors(), key=lambda each: each["loc"] != ("format_version",))
    return f"at {'.'.join(map(str, (*prefix, *first['loc']))) or 'the top'}: {first['msg']}"
