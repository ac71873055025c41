"""The passes' reference text, generated from their declarations."""

import inspect
import json
import textwrap

from stt_workflows.building.workflow.passes import Pass
from stt_workflows.building.workflow.registry import installed_passes, provided_passes

DEFAULT = "default"


def pass_list() -> str:
    passes = installed_passes()
    width = max(map(len, passes))
    lines = [f"{name:{width}}  {_about(each).splitlines()[0]}" for name, each in passes.items()]
    provided = provided_passes()
    if provided:
        lines += ["", textwrap.fill(f"From Olive: {', '.join(sorted(provided))}.", 110)]
    return "\n".join([*lines, "", "`passes NAME` gives a pass's options."])


def pass_page(name: str, pass_class: type[Pass]) -> str:
    """In Markdown, which also reads well in a terminal."""
    facts = [f"Takes {' or '.join(pass_class.takes)}; gives {pass_class.gives or 'the same format'}."]
    for label in ("Families", "Needs", "Refuses", "Adds"):
        values = getattr(pass_class, label.lower())
        if values:
            facts.append(f"{label}: {', '.join(values)}.")
    options = [
        f"- `{option}` ({f'default `{json.dumps(schema[DEFAULT])}`' if DEFAULT in schema else 'required'}): "
        + " ".join(schema.get("description", "").split())
        for option, schema in pass_class.model_json_schema().get("properties", {}).items()
    ]
    return "\n\n".join(filter(None, [f"## {name}", _about(pass_class), " ".join(facts), "\n".join(options)]))


def _about(pass_class: type[Pass]) -> str:
    return inspect.cleandoc(pass_class.__doc__ or "No description.")
