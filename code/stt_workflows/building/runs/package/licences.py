"""The licence texts and credits that whoever passes a package on must pass on with it."""

import shutil
from dataclasses import dataclass, replace
from importlib.metadata import Distribution
from importlib.resources import files
from pathlib import Path

from stt_workflows.building.model_files.checkpoint import licence_files
from stt_workflows.building.report.markdown import escape
from stt_workflows.building.runs.package.requirements import libraries_of
from stt_workflows.building.runs.package.runtime_wheel import own_licence
from stt_workflows.building.workflow.spec import LicensedModel, SpeakerModel
from stt_workflows.files import read_text, write_text
from stt_workflows.model.folder import Model

FOLDER = "licences"
NOTICE = "NOTICE.md"
_STANDARD_TEXTS = Path(__file__).with_name("licence_texts")  # named as on the Hugging Face Hub
_RUNTIME = f"""\
## The runtime

The wheel in `runtime` is stt-workflows, under the MIT licence: `{FOLDER}/stt-workflows.txt`. It holds the weights of
Silero's speech detector, by the Silero Team, under the MIT licence: `{FOLDER}/silero-vad.txt`. The speech in `check` is
synthetic, in Piper's voice "ljspeech"."""
_LIBRARIES = """\
## Libraries

These are not in this folder. pip installs them, each with its licence, which you must pass on if you bundle them."""
_CODECS = """\
The wheels of av bundle FFmpeg with codecs such as x264 and x265, which are under the GPL. If your program passes
samples, install `requirements-samples.txt`, which has no av."""


@dataclass(frozen=True)
class Terms:
    """Those of a model: its own, and what the workflow states."""

    licence: str | None
    of_the_card: str | None
    credit: str | None
    texts: dict[str, str]
    """By the name of the file."""
    key: str = "input_model"
    """Where the workflow states them."""

    @classmethod
    def of(cls, source: Model, stated: LicensedModel) -> "Terms":
        has_own_folder = source.manifest.format == "pytorch" or source.manifest.source.revision
        found = licence_files(source.folder) if has_own_folder else []
        texts = {f"model-{path.name}": path.read_text("utf-8", "replace") for path in found}
        if stated.licence_file:
            texts["stated.txt"] = read_text(Path(stated.licence_file), limit_mib=1)
        names = dict.fromkeys(filter(None, (stated.licence, source.manifest.source.licence)))
        standard = {path.stem for path in _STANDARD_TEXTS.glob("*.txt")}
        for name in filter(standard.__contains__, (each.strip().lower() for each in names)):
            texts[f"{name}.txt"] = standard_text(name, f"the authors of {source.manifest.source.name}")
        terms = cls(next(iter(names), None), source.manifest.source.licence, stated.credit, texts)
        if isinstance(stated, SpeakerModel):
            return replace(terms, texts={f"speakers-{name}": text for name, text in texts.items()}, key="speaker_model")
        return terms

    @property
    def warning(self) -> str | None:
        if self.texts:
            return None
        lack = f'No text of the licence "{self.licence}" is known' if self.licence else "The model states no licence"
        return f'{lack}, so the package has none. Before you ship it, give "licence" and "licence_file" in {self.key}.'


def standard_text(name: str, holder: str = "") -> str:
    return (_STANDARD_TEXTS / f"{name}.txt").read_text("utf-8").replace("<year> <copyright holders>", holder)


def write_licences(package: Model, terms: Terms, speakers: tuple[Model, Terms] | None = None) -> None:
    models = {"The model": (package, terms)} | ({"The speaker encoder": speakers} if speakers else {})
    texts = {name: text for _, each in models.values() for name, text in each.texts.items()}
    folder = package.folder / FOLDER
    folder.mkdir()
    for name, text in (texts | {"stt-workflows.txt": own_licence()}).items():
        write_text(folder / name, text)
    shutil.copyfile(str(files("stt_workflows.cutting.silero") / "LICENSE.txt"), folder / "silero-vad.txt")
    libraries = libraries_of(package.folder)
    listed = "\n".join(f"- {name}: {escape(licence_of(each))}" for name, each in libraries.items())
    sections = [f"## {title}\n\n{_credit(model, its_terms)}" for title, (model, its_terms) in models.items()]
    parts = ["# Licences and credits", *sections, _RUNTIME, _LIBRARIES, listed]
    if "av" in libraries:
        parts.append(_CODECS)
    write_text(package.folder / NOTICE, "\n\n".join(parts) + "\n")


def _credit(package: Model, terms: Terms) -> str:
    source = package.manifest.source
    link = f" (https://huggingface.co/{source.name}/tree/{source.revision})" if source.revision else ""
    changes = ", ".join(each.type for each in package.manifest.passes)
    changed = f" They were changed by these passes: {escape(changes)}." if changes else ""
    lines = [
        f"The weights come from {escape(source.name)}{link}.{changed}",
        escape(terms.credit or ""),
        f"Their licence is {escape(terms.licence or 'not stated')}.",
    ]
    if terms.of_the_card not in (None, terms.licence):
        lines.append(f"The model card states {escape(str(terms.of_the_card))}.")
    if terms.texts:
        paths = ", ".join(f"`{FOLDER}/{name}`" for name in terms.texts)
        lines.append(f"See {paths}.")
    return "\n".join(filter(None, lines))


def licence_of(library: Distribution | None) -> str:
    if library is None:
        return "see its own metadata"
    about = library.metadata
    classes = [each.rpartition(":: ")[2] for each in about.get_all("Classifier", []) if each.startswith("License")]
    names = [*about.get_all("License-Expression", []), *classes, *about.get_all("License", []), "see its own metadata"]
    return str(names[0]).partition("\n")[0][:100]
