"""What CC BY 4.0 asks of whoever passes the weights on: the creator, the source, the licence and the changes."""

from collections.abc import Iterator

from stt_workflows.plugin import Model

_CC_BY = "[CC BY 4.0](https://creativecommons.org/licenses/by/4.0/)"


def readme_sections(model: Model) -> Iterator[str]:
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
    yield (
        f"## Credit\n\nThese weights come from {origin}. {terms} Parakeet is NVIDIA's work. The weights were "
        f"{changes}, which their creator does not endorse. Keep this notice when you pass them on."
    )
