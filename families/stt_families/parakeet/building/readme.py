"""What a Parakeet package's README adds."""

from collections.abc import Iterator

from stt_families.sherpa import files as sherpa
from stt_families.sherpa.building.readme import sherpa_section
from stt_workflows.plugin import Model

_CC_BY = "[CC BY 4.0](https://creativecommons.org/licenses/by/4.0/)"
_IN_SHERPA = 'transducer: { encoder: "encoder.onnx", decoder: "decoder.onnx", joiner: "joiner.onnx" }'
_SHERPA_LACKS = "Parakeet may give no text for a short clip there, and nothing keeps it to the spoken language."


def readme_sections(model: Model) -> Iterator[str]:
    if model.manifest.format == sherpa.FORMAT:
        yield sherpa_section(model, _IN_SHERPA, _SHERPA_LACKS)
    yield _credit(model)


def _credit(model: Model) -> str:
    """What CC BY 4.0 asks of whoever passes the weights on: the creator, the source, the licence and the changes."""
    source = model.manifest.source
    origin = f"the checkpoint in the folder `{source.name.replace('`', '')}`"
    if source.revision:
        link = f"https://huggingface.co/{source.name}/tree/{source.revision}"
        creator = source.name.partition("/")[0].replace("nvidia", "NVIDIA")
        origin = f"[`{source.name}`]({link}), by {creator}"
    if (source.licence or "").lower() == "cc-by-4.0":
        terms = f"It is licensed under {_CC_BY}, which includes a disclaimer of warranties."
    else:
        terms = f"If that derives from one of NVIDIA's Parakeet models, their licence, {_CC_BY}, applies too."
    changes = "converted to other graphs"
    if "quantized" in model.manifest.traits:
        changes += " and quantised"
    return (
        f"## Credit\n\nThese weights come from {origin}. {terms} Parakeet is NVIDIA's work. The weights were "
        f"{changes}, which their creator does not endorse. Keep this notice when you pass them on."
    )
