import json

import numpy as np
import pytest

import stt_workflows
from helpers import SPOKEN, unzipped, write_json
from stt_backends.openvino.backend import OpenVINOBackend


def test_a_recogniser_and_a_plain_graph_each_refuse_the_others_work(cli, tmp_path):
    graph, ctc = (stt_workflows.load(unzipped(name, tmp_path / name)) for name in ("graph-openvino", "ctc-onnx"))
    assert isinstance(graph, stt_workflows.LoadedModel)
    with pytest.raises(stt_workflows.InputError, match="Use `transcribe`"):
        ctc.run(np.zeros((1, 9)))
    for work in (graph.transcribe, graph.stream):
        with pytest.raises(stt_workflows.InputError, match="plain graph"):
            work(SPOKEN)
    for command in (["transcribe", "graph-openvino", SPOKEN], ["serve", "graph-openvino"]):
        outcome = cli(*command)
        assert (outcome.status, "plain graph" in outcome.err) == (2, True)


def test_settings_that_do_not_fit_the_family_are_named(tmp_path):
    path = unzipped("whisper-openvino", tmp_path) / "model.json"
    manifest = json.loads(path.read_text("utf-8"))
    manifest["settings"]["tokens"]["end"] = "last"
    write_json(path, manifest)
    with pytest.raises(stt_workflows.InputError, match=r"model\.json, at settings\.tokens\.end"):
        stt_workflows.load(tmp_path)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_graph_that_cannot_compile_is_tried_once_and_named(tmp_path, monkeypatch, threads):
    compile_graph, tried = OpenVINOBackend.compile, []

    def failing(self, graph, device):
        tried.append(graph.role)
        if graph.role == "head":
            raise RuntimeError("on purpose")
        return compile_graph(self, graph, device)

    monkeypatch.setattr(OpenVINOBackend, "compile", failing)
    monkeypatch.setenv("STT_WORKFLOWS_KERNELS", "none")
    model = stt_workflows.load(unzipped("whisper-openvino-dynamic", tmp_path), threads=threads)
    with pytest.raises(stt_workflows.WorkError, match=r"head\.xml did not compile for the CPU: on purpose"):
        model.transcribe(SPOKEN)
    assert sorted(tried) == ["decoder", "encoder", "head"]
