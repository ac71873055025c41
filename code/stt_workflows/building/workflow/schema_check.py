"""Checks values against a schema with jsonschema, and words each error for a person."""

import json
from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, ValidationError

from stt_workflows.building.workflow.problems import JsonPath, Problem
from stt_workflows.errors import suggest

_KINDS = {
    "array": "a list",
    "boolean": "true or false",
    "integer": "a whole number",
    "null": "null",
    "number": "a number",
    "object": "an object",
    "string": "text in quotation marks",
}


def schema_problems(value: object, schema: dict[str, Any], prefix: JsonPath = ()) -> Iterator[Problem]:
    for error in Draft202012Validator(schema).iter_errors(value):
        yield from _worded(error, prefix)


def _worded(error: ValidationError, prefix: JsonPath) -> Iterator[Problem]:
    path = (*prefix, *error.absolute_path)
    rule: Any = error.validator_value
    schema: Any = error.schema
    found: Any = error.instance
    shown = json.dumps(found, ensure_ascii=False)[:60]
    if error.validator == "anyOf":
        yield from _worded_alternatives(error, prefix, shown)
    elif error.validator == "additionalProperties":
        known = list(schema.get("properties", {}))
        yield from (Problem((*path, key), f"unknown key. {suggest(key, known)}") for key in found if key not in known)
    elif error.validator == "required":
        yield from (Problem((*path, key), "this key is missing. Add it.") for key in rule if key not in found)
    elif error.validator == "type":
        yield Problem(path, f"it is {shown}, and should be {_KINDS[rule]}.")
    elif error.validator in ("enum", "const"):
        choices = [
            choice if isinstance(choice, str) else json.dumps(choice)
            for choice in (rule if error.validator == "enum" else [rule])
        ]
        yield Problem(path, f"{shown} is not allowed here. {suggest(str(found), choices)}")
    else:
        yield Problem(path, f"{error.message}. Change the value.")


def _worded_alternatives(error: ValidationError, prefix: JsonPath, shown: str) -> Iterator[Problem]:
    """The errors of the alternative that the value's type shows was meant."""
    wrong_type: dict[object, Any] = {
        each.relative_schema_path[0]: each.validator_value
        for each in error.context
        if each.validator == "type" and not each.relative_path
    }
    meant = [each for each in error.context if each.relative_schema_path[0] not in wrong_type]
    for each in meant:
        if each.relative_schema_path[0] == meant[0].relative_schema_path[0]:
            yield from _worded(each, prefix)
    if not meant:
        kinds = " or ".join(_KINDS[kind] for kind in wrong_type.values() if kind != "null")
        yield Problem((*prefix, *error.absolute_path), f"it is {shown}, and should be {kinds}.")
