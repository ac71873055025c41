"""The README.md inside a package."""

from stt_workflows.building.evaluation.figures import short_name
from stt_workflows.building.evaluation.records import INPUT_MODEL, GoalResult
from stt_workflows.building.report.markdown import escape, table_markdown
from stt_workflows.building.report.records import Report
from stt_workflows.building.report.summary import FIGURES_HEADER, figures
from stt_workflows.building.report.wording import Table, row_name
from stt_workflows.loading.family import Family
from stt_workflows.loading.speaker_encoder import SPEAKERS_FOLDER
from stt_workflows.model.folder import Model

_USE = """\
## Use

In a virtual environment of its own, from this folder. Only the install needs a network.

```sh
python -m pip install -r requirements.txt
python -m stt_workflows transcribe . speech.mp3
```

```python
import stt_workflows

model = stt_workflows.load(".")
print(model.transcribe("speech.mp3").text)
```

A program that passes 16 kHz float samples needs only `requirements-samples.txt`, which has no FFmpeg.
`python -m stt_workflows verify .` checks the files, and that this machine's device gives the right answer.

Over HTTP, with OpenAI's API (KServe v2 is served too, over REST and gRPC):

```sh
python -m pip install -r requirements-serve.txt
python -m stt_workflows serve .
curl http://127.0.0.1:8000/v1/audio/transcriptions -F file=@speech.mp3
```"""

_SPEAKERS = """\
## Speakers

The folder `speakers` holds the model that tells voices apart. To learn who said what, add `--speakers auto` to the
command, or `speakers="auto"` in Python. Give their number in place of auto if you know it."""

_SHARED_WEIGHTS = """\
## The graphs

model.json lists them. They share one file of weights, so name it when you read one yourself:
`openvino.Core().read_model("{file}", "{weights}")`."""


def package_readme(package: Model, report: Report) -> str:
    manifest = package.manifest
    source = package.manifest.source
    passes = ", ".join(each.type for each in manifest.passes)
    parts = [
        f"# {escape(source.name)} for the {manifest.target.device.upper()}",
        f"Made by stt-workflows with {escape(passes)}. The source model's licence is "
        f"{escape(source.licence or 'not stated in its model card')}, and it applies to these weights too. "
        "When you pass this folder on, keep NOTICE.md and the folder `licences` with it.",
        Family.of(package).usage or _USE,
    ]
    if manifest.format == "openvino":
        parts.append(_SHARED_WEIGHTS.format(file=manifest.graphs[0].file, weights=manifest.graphs[0].weights))
    if (package.folder / SPEAKERS_FOLDER).is_dir():
        parts.append(_SPEAKERS)
    parts += Family.of(package).readme_sections(package)
    parts += _measured(report)
    return "\n\n".join(parts) + "\n"


def _measured(report: Report) -> list[str]:
    """Only figures. The package goes to others, so it says nothing of the recordings that it was tested on."""
    data_sets = list(dict.fromkeys(result.data for result in report.results))
    if not data_sets:
        return []
    parts = ["## Measured", f"Processor: {escape(report.machine.processor)}."]
    for number, data in enumerate(data_sets, 1):
        shown = [each for each in report.results if each.data == data and (each.delivered or each.model == INPUT_MODEL)]
        title = "On synthetic input" if shown[0].synthetic else "On its makers' own test speech"
        if len(data_sets) > 1:
            title += f", set {number}"
        rows = [[row_name(result, shown), *figures(result)] for result in shown]
        notes = [f"Its goal for {short_name(goal.figure)} is {goal.verdict}." for goal in _goals_on(report, data)]
        table = Table(title, FIGURES_HEADER, rows, list(dict.fromkeys(notes)))
        parts.append(table_markdown(table.without_empty_columns(), level=3))
    return parts


def _goals_on(report: Report, data: str) -> list[GoalResult]:
    """Not those of the user's own metrics, whose names may say what the data is about."""
    custom = {name for result in report.results for name in result.custom}
    return [goal for goal in report.goals if goal.data == data and goal.figure not in custom]
