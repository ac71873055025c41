"""The typed form of a workflow file. The vocabulary is Olive's."""

from typing import Any, Literal

from pydantic import Field

from stt_workflows.building.datasets.source import DataSource
from stt_workflows.model.manifest import CPU, MOST_IN_A_BATCH, Accelerator, Segmentation
from stt_workflows.records import Record

INPUT_FORMATS = {"HfModel": "pytorch", "ONNXModel": "onnx", "OpenVINOModel": "openvino"}
NO_REFEREE = "none"
ACCURACY_FIGURES = ("wer", "cer", "disagreement", "difference_from_input")
FIGURES = {
    "accuracy": ("wer", "cer", "disagreement"),
    "latency": ("avg", "p50", "p75", "p90", "p95", "p99", "min", "max"),
    "throughput": ("rtfx",),
    "live": (
        *(f"{kind}_p{rank}_s" for kind in ("final_delay", "first_words") for rank in (50, 95)),
        *("taken_back", "core_share", "live_wer", "live_wer_increase"),
    ),
    "speakers": ("wrong_speaker", "cpwer", "speaker_count_error"),
    "size": ("size_mib",),
    "memory": ("peak_rss_mib",),
    "agreement": ("difference_from_input",),
}


class LicensedModel(Record):
    licence: str | None = Field(None, max_length=200)
    """That of a fine-tune, such as "apache-2.0". Default: what its model card states."""
    licence_file: str | None = None
    """A file with its text, which goes into the package. The usual open licences need none."""
    credit: str | None = Field(None, max_length=4000)
    """A copyright line or other credit, for the package's NOTICE.md."""


class InputModel(LicensedModel):
    type: Literal["HfModel", "ONNXModel", "OpenVINOModel"] = "HfModel"
    model_path: str = Field(min_length=1)
    """A name on the Hugging Face Hub, a checkpoint's folder, an .onnx file or an OpenVINO .xml file."""
    revision: str | None = None
    """A branch, tag or commit on the Hub."""
    subfolder: str | None = None
    """Where in that repository or folder the checkpoint lies."""
    adapter_path: str | None = None
    """A LoRA adapter that peft has saved, to merge into the model. model_path may also name one itself."""
    target_lang: str | None = None
    """For MMS: the language whose adapter and vocabulary to take, such as "fra"."""
    vocabulary: str | None = None
    """A vocab.json, or its folder. With one, an ONNX or OpenVINO model is a CTC recogniser; else a plain graph."""


class SpeakerModel(LicensedModel):
    """The speaker encoder that the package carries, for speaker labels."""

    model_path: str = Field(min_length=1)
    """"resemblyzer", an .onnx file in WeSpeaker's layout, or the name of a repository on the Hub that holds one."""
    revision: str | None = None
    """A branch, tag or commit on the Hub."""
    file: str | None = None
    """Which .onnx file to take, where the repository or folder holds several."""
    separation: float | None = Field(None, gt=0, le=10)
    """How far apart two voices must be to count as two speakers. Less finds more speakers. Default: the family's."""
    passes: dict[str, dict[str, Any]] = {}
    """They run in the order written. An export is passed over for a model that is in ONNX already."""


class System(Record):
    type: Literal["LocalSystem", "DaskSystem"] = "LocalSystem"
    address: str | None = None
    """For a DaskSystem: the scheduler, as in "tcp://host:8786"."""
    accelerators: tuple[Accelerator, ...] = Field((CPU,), min_length=1)
    """Each is evaluated. The first is the package's default."""
    threads: int | None = Field(None, ge=1)
    """CPU threads for inference. Default: the library's choice."""


class Batching(Record):
    batch_size: int = Field(1, ge=1, le=MOST_IN_A_BATCH)
    """How many segments of a recording are decoded together. Static shapes always take one."""


class DataConfig(Record):
    name: str
    load_dataset_config: DataSource = DataSource()
    pre_process_data_config: Segmentation = Segmentation()
    """The evaluator's first data config decides this for the package."""
    dataloader_config: Batching = Batching()


class Goal(Record):
    type: Literal[
        "threshold", "max-degradation", "min-improvement", "percent-max-degradation", "percent-min-improvement"
    ]
    value: float = Field(allow_inf_nan=False)
    """In the figure's own unit. WER is a fraction: 0.005 is half a point."""


class SubType(Record):
    name: str
    """The figure, such as "wer", "avg" or "p95"."""
    goal: Goal | None = None
    priority: int | None = None
    """In a search, the figure with the lowest positive priority picks the winner."""
    higher_is_better: bool | None = None
    """For a custom metric."""
    when: Literal["always", "references", "no_references"] = "always"
    """The goal applies only to data with some references, or only to data with none."""


class MetricScript(Record):
    user_script: str
    metric_func: str
    """Takes a list of references and a list of hypotheses; returns a number or a dict of numbers."""


class Metric(Record):
    name: str
    type: Literal["accuracy", "latency", "throughput", "live", "speakers", "size", "memory", "agreement", "custom"]
    data_config: str | None = None
    """Default: another metric's, else the first that no pass calibrates on, else the embedded sample."""
    sub_types: tuple[SubType, ...] = ()
    user_config: MetricScript | None = None

    @property
    def is_timed(self) -> bool:
        return self.type in ("latency", "throughput")

    @property
    def needs_timings(self) -> bool:
        return self.is_timed or self.type == "live"


class Evaluator(Record):
    metrics: tuple[Metric, ...] = Field(min_length=1)


class Emulation(Record):
    """Transcribes a few clips on the vendor's emulator of the NPU, and compares the words with the CPU's."""

    recordings: int = Field(3, ge=1, le=1000)
    """How many, from the evaluation data. The emulator takes about a minute for each."""
    max_duration_s: float = Field(3.4, ge=1, le=30)
    """Recordings up to this long come first. Of longer ones, it takes the first speech that fits."""
    max_disagreement: float = Field(0.1, ge=0, le=1)
    """The goal: at most this share of the CPU's words may differ."""


class SearchStrategy(Record):
    execution_order: Literal["joint"] = "joint"
    sampler: Literal["sequential", "random", "tpe"] = "sequential"
    """"sequential" tries every candidate."""
    seed: int = 0
    max_iter: int | None = Field(None, ge=1)
    """The most candidates to try."""
    max_time: float | None = Field(None, gt=0)
    """Seconds after which no further candidate is started."""
    stop_when_goals_met: bool = False
    baseline: Literal["first", "own"] = "first"
    """With several models: whether goals are relative to the first one, or to each candidate's own input model."""
    confirmation_share: float = Field(0.3, ge=0, lt=1)
    """The share of the recordings that is kept from the search, to confirm the winner on. With 0, none is."""


class WorkflowSpec(Record):
    schema_file: str | None = Field(None, alias="$schema")
    input_model: InputModel
    systems: dict[str, System] = {}
    data_configs: tuple[DataConfig, ...] = ()
    evaluators: dict[str, Evaluator] = {}
    passes: dict[str, dict[str, Any]] = {}
    """They run in the order written. Without any, the input model is only measured: it may then be a package."""
    speaker_model: SpeakerModel | None = None
    """Default: the package has none."""
    target: str | None = None
    """A name in `systems`. Default: the only one, or the CPU."""
    evaluator: str | None = None
    """A name in `evaluators`. Default: the only one, or the embedded sample. null measures nothing."""
    evaluate_input_model: bool = True
    evaluate_each_pass: bool = False
    """Also measure the model after every pass, to see what each one did."""
    referee: str | None = Field(None, min_length=1)
    """Whose texts stand in for missing references: a package, a checkpoint or "none". Default: a strong model."""
    against: dict[str, str] = {}
    """Other systems' transcripts, each a row under its name: a folder of txt, srt or vtt files, or a manifest."""
    emulation: Emulation | None = None
    strict: bool = False
    """A goal that is undecided or unmeasured gives status 3, and a search takes only a candidate that is proven."""
    redact: bool = False
    """The reports hold no words of the recordings, no names of files or speakers, and no paths."""
    search_strategy: SearchStrategy | None = None
    output_dir: str | None = None
    """Default: out, in the current folder."""
    cache_dir: str | None = None
    """Default: the user's cache folder."""

    @property
    def system(self) -> System:
        return self.systems[self.target] if self.target else System()

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return self.evaluators[self.evaluator].metrics if self.evaluator else ()

    @property
    def searched_metrics(self) -> tuple[Metric, ...]:
        """Those that a search's candidates are judged by. Speakers are measured only on the package."""
        return tuple(metric for metric in self.metrics if metric.type != "speakers")

    def is_live(self, data_config: str) -> bool:
        return any(metric.type == "live" and metric.data_config == data_config for metric in self.metrics)

    def data_config(self, name: str) -> DataConfig:
        return next(config for config in self.data_configs if config.name == name)

    def evaluation_configs(self) -> list[DataConfig]:
        names = dict.fromkeys(metric.data_config for metric in self.metrics)
        return [self.data_config(name) for name in names if name]
