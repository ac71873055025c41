"""Writes the files that follow from the code's declarations: python docs/generate.py"""

import json
from pathlib import Path

from stt_workflows.building.report.records import Report
from stt_workflows.building.workflow.reference import pass_page
from stt_workflows.building.workflow.registry import installed_passes
from stt_workflows.building.workflow.schema import DIALECT, workflow_schema
from stt_workflows.registry import installed, is_built_in

INTRODUCTION = """# Passes

Generated from the passes' declarations by `python docs/generate.py`. `stt-workflows passes NAME` prints the same,
also for Olive's passes. A pass *needs*, *refuses* and *adds* traits of the model, which is how a chain's
order is checked."""


def generated():
    ours = {name: each for name, each in installed_passes().items() if is_built_in(installed("passes")[name])}
    schemas = {"workflow": workflow_schema(ours), "report": {"$schema": DIALECT, **Report.model_json_schema()}}
    pages = [INTRODUCTION, *(pass_page(name, each) for name, each in ours.items())]
    files = {f"workflows/{name}.schema.json": json.dumps(schema, indent=1) + "\n" for name, schema in schemas.items()}
    return files | {"docs/passes.md": "\n\n".join(pages) + "\n"}


if __name__ == "__main__":
    for name, text in generated().items():
        (Path(__file__).parents[1] / name).write_text(text, "utf-8", newline="\n")
