"""The JSON Schema of a workflow, generated from its typed form and the passes' options."""

from collections.abc import Mapping
from typing import Any

from stt_workflows.building.workflow.passes import Pass
from stt_workflows.building.workflow.registry import installed_passes
from stt_workflows.building.workflow.spec import WorkflowSpec

DIALECT = "https://json-schema.org/draft/2020-12/schema"
SEARCH_KEY = "search"
_ENTRY_PROPERTIES = {
    "type": {"type": "string"},
    "optional": {"type": "boolean", "description": "A search tries the chain with and without this pass."},
    "user_script": {"type": "string", "description": "The Python file that defines the class named in `type`."},
}


def frame_schema() -> dict[str, Any]:
    """Everything but the passes' options."""
    schema = {"$schema": DIALECT, **WorkflowSpec.model_json_schema(), "title": "An stt-workflows workflow"}
    model = schema["$defs"]["InputModel"]["properties"]
    model["model_path"] = _searchable(model["model_path"])
    entry = {"type": "object", "required": ["type"], "properties": _ENTRY_PROPERTIES}
    schema["properties"]["passes"]["additionalProperties"] = entry
    schema["$defs"]["SpeakerModel"]["properties"]["passes"]["additionalProperties"] = entry
    return schema


def pass_schema(pass_class: type[Pass]) -> dict[str, Any]:
    schema = pass_class.model_json_schema()
    options = {name: _searchable(option) for name, option in schema.get("properties", {}).items()}
    return schema | {"properties": _ENTRY_PROPERTIES | options}


def workflow_schema(passes: Mapping[str, type[Pass]] | None = None) -> dict[str, Any]:
    """The whole, for editors."""
    passes = installed_passes() if passes is None else passes
    schema = frame_schema()
    entry = schema["properties"]["passes"]["additionalProperties"]
    entry["properties"] = _ENTRY_PROPERTIES | {"type": {"anyOf": [{"enum": list(passes)}, {"type": "string"}]}}
    entry["allOf"] = []
    for name, pass_class in passes.items():
        options = pass_schema(pass_class)
        schema["$defs"] |= options.pop("$defs", {})
        entry["allOf"].append({"if": {"properties": {"type": {"const": name}}}, "then": options})
    speaker_passes = schema["$defs"]["SpeakerModel"]["properties"]["passes"]
    speaker_passes["additionalProperties"] = {"$ref": "#/properties/passes/additionalProperties"}
    return schema


def _searchable(option: dict[str, Any]) -> dict[str, Any]:
    """The value itself, or {"search": [candidate, ...]}."""
    about = {key: option[key] for key in ("description", "default") if key in option}
    value = {key: part for key, part in option.items() if key not in (*about, "title")}
    candidates = {
        "properties": {SEARCH_KEY: {"type": "array", "items": value, "minItems": 1}},
        "additionalProperties": False,
    }
    return about | {"if": {"type": "object", "required": [SEARCH_KEY]}, "then": candidates, "else": value}
