"""Workflows with a pass that spoils whisper-tiny on request."""

import json

from helpers import TINY, write_json

SPOILER = """
from stt_workflows.plugin import Pass

class Spoil(Pass):
    takes = ("onnx",)
    how: str

    def run(self, model, context):
        if self.how == "crash":
            raise RuntimeError("on purpose")
        model.copy_graphs(context.output)
        common_words = {"suppressed": list(range(220, 420))} if self.how == "deafen" else {}
        return model.changed(settings=model.manifest.settings | common_words)
"""


def workflow(folder, data, goal, passes, **keys):
    (folder / "spoil.py").write_text(SPOILER)
    metric = {"name": "accuracy", "type": "accuracy", "data_config": "d", "sub_types": [{"name": "wer", "goal": goal}]}
    document = {
        "input_model": {"model_path": TINY},
        "data_configs": [{"name": "d", "load_dataset_config": {"data_name": data}}],
        "evaluators": {"e": {"metrics": [metric]}},
        "evaluate_input_model": False,
        "passes": {"export": {"type": "OnnxConversion"}, "fold": {"type": "FoldPadding"}, **passes},
    }
    return write_json(folder / "w.json", document | keys)


def spoil(how):
    return {"spoil": {"type": "Spoil", "user_script": "spoil.py", "how": how}}


def at_most(value):
    return {"type": "threshold", "value": value}


def report_in(folder):
    return json.loads((folder / "report.json").read_text("utf-8"))
