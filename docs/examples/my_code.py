"""A pass, a data loader and a metric, for the workflow beside this file."""

from stt_workflows.plugin import Pass


class FixLanguage(Pass):
    """Makes one language the package's default, so that it is never detected."""

    takes = ("onnx", "openvino")
    families = ("whisper",)

    language: str = "en"
    """A code such as "de"."""

    def run(self, model, context):
        model.copy_graphs(context.output)
        context.notes["language"] = self.language
        return model.changed(settings=model.settings.changed(language=self.language))


def load(folder):
    """Recordings that are named after what is said in them, such as turn_on_the_light.wav."""
    for path in sorted(folder.glob("*.wav")):
        yield {"audio": path.name, "text": path.stem.replace("_", " ")}


def share_heard(references, hypotheses):
    return sum(bool(text) for text in hypotheses) / len(references)
