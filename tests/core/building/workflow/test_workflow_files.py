import json
import runpy

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import ROOT, write_json
from stt_workflows import InputError
from stt_workflows.building.workflow.loading import load_workflow
from stt_workflows.building.workflow.overrides import Overrides
from stt_workflows.building.workflow.parsing import parse, shipped_workflows

MINIMAL = {"input_model": {"model_path": "openai/whisper-tiny"}, "passes": {"export": {"type": "OnnxConversion"}}}


# They import Olive, to check the options of its pass.
SLOW = dict.fromkeys(("whisper_onnx_int8.json", "parakeet_onnx_int8.json"), pytest.mark.slow)


@pytest.mark.parametrize("name", [pytest.param(name, marks=SLOW.get(name, ())) for name in shipped_workflows()])
def test_a_shipped_workflow_is_valid_for_us_and_for_editors(name, cli):
    assert cli("validate", name).status == 0
    schema = json.loads((ROOT / "workflows/workflow.schema.json").read_text("utf-8"))
    jsonschema.validate(parse(shipped_workflows()[name])[0], schema)


def test_generated_files_are_current():
    for name, text in runpy.run_path(str(ROOT / "docs/generate.py"))["generated"]().items():
        assert (ROOT / name).read_text("utf-8") == text, "run: python docs/generate.py"


def test_every_mistake_is_reported_at_once_with_its_path(cli, tmp_path):
    (tmp_path / "w.json").write_text("""{
      "input_model": {"model_path": "openai/whisper-base"}, "outputdir": "x", "target": "laptop",
      "passes": {
        "convert": {"type": "OpenVINOConversion"},
        "fold": {"type": "FoldPadding", "margin": "50", "margin": "60"},
        "quantize": {"type": "OpenVINOQuantization", "data_config": "calibration"},
        "pin": {"type": "OpenVINOPinShape"},
      }}""")
    outcome = cli("run", "w.json")
    assert outcome.status == 2
    for expected in (
        '$.outputdir: unknown key. Did you mean "output_dir"?',
        '$.target: no system is called "laptop"',
        "$.passes.convert: it takes an ONNX model",
        "$.passes.fold.margin: this key appears twice",
        '$.passes.fold.margin: it is "60", and should be a whole number',
        '$.passes.quantize.data_config: no data config is called "calibration"',
        '$.passes.pin.type: there is no pass "OpenVINOPinShape". Did you mean "OpenVINOPinShapes"?',
    ):
        assert expected in outcome.err
    assert not (tmp_path / "out").exists()


def test_an_npu_target_needs_pinned_shapes(cli):
    outcome = cli("validate", "whisper_cpu.json", "--device", "npu")
    assert outcome.status == 2
    assert "OpenVINOPinShapes" in outcome.err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_notepad_with_comments_reads_like_a_clean_one(tmp_path, encoding):
    text = "// mine\r\n" + json.dumps(MINIMAL, indent=1).replace("\n", " /* x */\r\n")[:-1] + ",}"
    (tmp_path / "typed.json").write_bytes(text.encode(encoding))
    assert (
        load_workflow(tmp_path / "typed.json").document
        == load_workflow(write_json(tmp_path / "clean.json", MINIMAL)).document
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"output_dir": "C:\\temp"}', "line 1: a single backslash"),
        ('{data_name: ["a.csv",\n "new\\tests.csv"]}', "line 2: a single backslash"),
        ('{"name": "data\\clips"}', "line 1: a single backslash"),
        ("{\n“passes”: {}}", "straight quotation marks"),
        ("[" * 5000, "nested deeper"),
        (" " * 200_000, "over the limit"),
        ("[]", "one JSON object"),
        ("", "w.json"),
    ],
    ids=range(8),
)
def test_unreadable_text_names_its_cause(tmp_path, text, cause):
    (tmp_path / "w.json").write_text(text, "utf-8")
    with pytest.raises(InputError, match=cause):
        load_workflow(tmp_path / "w.json")


def test_a_line_break_in_a_text_that_is_no_path_is_kept(tmp_path):
    path = write_json(tmp_path / "w.json", {"output_dir": "out"} | MINIMAL | {"data_configs": [{"name": "a\nb"}]})
    assert load_workflow(path).spec.data_configs[0].name == "a\nb"


@pytest.mark.parametrize(
    ("workflow", "name", "meant"),
    [("whisper_npu", "postions", "positions"), ("wav2vec2_npu", "second", "seconds"), ("whisper_qnn", "seconds", "")],
)
def test_a_misspelt_dimension_is_found_without_the_model(cli, workflow, name, meant):
    outcome = cli("validate", workflow, "--set", f'passes.pin.sizes={{"{name}": [512]}}')
    assert outcome.status == 2
    assert f'$.passes.pin.sizes.{name}: the model has no dimension "{name}"' in outcome.err
    assert meant in outcome.err


def test_paths_are_relative_to_the_file_and_overrides_to_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "project/data").mkdir(parents=True)
    (tmp_path / "project/data/a.csv").touch()
    configs = [{"name": "d", "load_dataset_config": {"data_name": "data\\a.csv"}}]
    path = write_json(tmp_path / "project/w.json", MINIMAL | {"data_configs": configs})
    monkeypatch.chdir(tmp_path)
    spec = load_workflow(path, Overrides(output_dir="here")).spec
    assert spec.data_config("d").load_dataset_config.data_name == str(tmp_path / "project/data/a.csv")
    assert spec.output_dir == str(tmp_path / "here")


def test_overrides_reach_only_what_they_name(cli):
    arguments = ["--limit", 5, "--threads", 3, "--set", "passes.fold.margin=64", "--set", "passes.compile=null"]
    document = json.loads(cli("validate", "--config", "whisper_npu.json", "--print", *arguments).out)
    assert [each["load_dataset_config"].get("max_samples") for each in document["data_configs"]] == [None, 5]
    assert document["systems"]["local"]["threads"] == 3
    assert document["passes"]["fold"]["margin"] == 64
    assert "compile" not in document["passes"]


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text("ab./", max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["type", "name", "search", "config", "metrics"]), inner, max_size=2)
    ),
    max_leaves=4,
)


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(item)


@given(st.data())
def test_any_value_in_any_place_is_accepted_or_explained(tmp_path_factory, data):
    document, _ = parse(shipped_workflows()["whisper_search.json"])
    holder, key = data.draw(st.sampled_from(list(places(document))))
    holder[key] = data.draw(JSON_VALUES)
    try:
        assert load_workflow(write_json(tmp_path_factory.mktemp("w") / "w.json", document)).steps
    except InputError as error:
        assert "\n  $" in str(error)


def test_olives_options_that_do_nothing_here_are_named_and_so_is_unused_data(cli, tmp_path):
    export = {"type": "OnnxConversion", "save_as_external_data": True}
    write_json(tmp_path / "w.json", MINIMAL | {"passes": {"export": export}})
    outcome = cli("validate", "w.json", "--calibration", "a.csv")
    assert outcome.status == 0
    assert "$.passes.export.save_as_external_data" in outcome.err
    assert "--calibration has no effect" in outcome.err


def test_a_metric_without_a_data_config_takes_the_one_that_is_defined(tmp_path):
    spec = load_workflow(write_json(tmp_path / "w.json", MINIMAL | {"data_configs": [{"name": "mine"}]})).spec
    assert [config.name for config in spec.evaluation_configs()] == ["mine"]


def test_calibration_data_reaches_a_pass_that_names_none(tmp_path):
    passes = MINIMAL["passes"] | {"convert": {"type": "OpenVINOConversion"}, "int8": {"type": "OpenVINOQuantization"}}
    spec = load_workflow(
        write_json(tmp_path / "w.json", MINIMAL | {"passes": passes}), Overrides(calibration=tmp_path)
    ).spec
    assert spec.data_config(spec.passes["int8"]["data_config"]).load_dataset_config.data_name == str(tmp_path)
    assert [each.load_dataset_config.data_name for each in spec.evaluation_configs()] == ["builtin:sample"]


def test_a_goal_on_the_command_line_replaces_its_like_and_adds_to_the_others():
    spec = load_workflow("whisper_cpu.json", Overrides(goals={"max_wer_increase": 0.02, "min_rtfx": 5})).spec
    goals = {figure.name: figure.goal.value for metric in spec.metrics for figure in metric.sub_types if figure.goal}
    assert goals == {"wer": 0.02, "rtfx": 5}
