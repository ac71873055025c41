"""Searching, reproducing, comparing, and measuring on a cluster."""

import contextlib
import json
import os
import subprocess
import sys
import threading
import time

import psutil
import pytest

import stt_workflows
from helpers import TINY, write_json, write_manifest
from stt_workflows.engine.search.samplers import sampler_for
from stt_workflows.workflow.spec import SearchStrategy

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


@pytest.mark.parametrize("name", ["sequential", "random", "tpe"])
def test_a_sampler_gives_every_candidate_once_and_repeats_itself(name):
    def order():
        sampler, picks = sampler_for(SearchStrategy(sampler=name), [2, 3, 2]), []
        with contextlib.suppress(StopIteration):
            while True:
                picks.append(sampler.send(sum(picks[-1]) or None if picks else None))
        return picks

    assert len(set(order())) == len(order()) == 12
    assert order() == order()


def test_a_search_finds_confirms_and_writes_out_its_winner_and_resumes(cli, tmp_path, clips):
    data = write_manifest(tmp_path / "d.jsonl", clips[:8])
    path = workflow(tmp_path, data, at_most(0.2), spoil({"search": ["crash", "deafen", "not at all"]}))
    assert cli("run", path).status == 0
    report = report_in(tmp_path / "out")
    assert [row["status"] for row in report["search"]["candidates"]] == ["failed", "ok", "ok"]
    assert report["search"]["winners"] == {"cpu": "candidate 3"}
    assert report["search"]["recordings"] + len(report["results"][0]["utterances"]) == 8
    assert (
        json.loads(cli("validate", "out/best_workflow.json", "--print").out)["passes"]["spoil"]["how"] == "not at all"
    )

    assert cli("run", path, "--set", "search_strategy.max_iter=2").status == 3
    assert report_in(tmp_path / "out")["search"]["candidates"][1]["result"]["timing_reused"]


def test_a_spoiled_model_fails_its_gate_and_compare_says_so(cli, tmp_path, clips):
    data = write_manifest(tmp_path / "d.jsonl", clips[:10])
    goal = {"type": "max-degradation", "value": 0.005}
    assert (
        cli(
            "run", workflow(tmp_path, data, goal, spoil("deafen"), evaluate_input_model=True), "--output-dir", "bad"
        ).status
        == 3
    )
    assert cli("run", workflow(tmp_path, data, at_most(1), {}), "--output-dir", "good").status == 0
    assert [cli("compare", *pair).status for pair in (("good", "bad"), ("bad", "good"), ("good", "good"))] == [3, 0, 0]


def test_reproduce_rebuilds_the_same_bytes_and_names_edited_data(cli, tmp_path, random_whisper, clips):
    data = write_manifest(tmp_path / "d.jsonl", clips[1:2])
    quick = [
        "passes.quantize.subset_size=2",
        'passes.pin.sizes={"positions":[256]}',
        "evaluate_input_model=false",
        "evaluators.speech.metrics.accuracy.sub_types=[]",
    ]
    assert (
        cli(
            "run", "whisper_npu.json", "--model", random_whisper, "--data", data, *(f"--set={each}" for each in quick)
        ).status
        == 0
    )
    command = [sys.executable, "-m", "stt_workflows", "reproduce", "out", "--cache-dir", "empty"]
    again = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert again.returncode == 0, again.stdout
    assert not any(row["cached"] for row in report_in(tmp_path / "reproduced")["passes"])

    data.write_text(data.read_text().replace("ladder", "hammer"))
    edited = cli("reproduce", "out")
    assert edited.status == 3
    assert 'A possible cause: the data: the references of "evaluation"' in edited.out


def test_two_workers_give_the_local_result_even_if_one_is_killed(tmp_path, clips):
    from distributed import Client, LocalCluster

    path = workflow(tmp_path, write_manifest(tmp_path / "d.jsonl", clips[:8]), at_most(1), {})
    (local,) = stt_workflows.run(path, output_dir=tmp_path / "local").results
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster, Client(cluster) as client:
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            cluster.scheduler_address,
            "--no-nanny",
            "--no-dashboard",
        ]
        command += ["--nthreads", "1", "--resources", "cpu=1", "--host", "127.0.0.1"]
        workers = [
            subprocess.Popen(command, env=os.environ | {"STT_WORKFLOWS_CACHE_DIR": str(tmp_path / name)})
            for name in "ab"
        ]

        def kill_while_measuring():
            while workers[0].poll() is None:
                if psutil.Process(workers[0].pid).children():
                    workers[0].kill()
                time.sleep(0.05)

        try:
            client.wait_for_workers(2, timeout=120)
            threading.Thread(target=kill_while_measuring, daemon=True).start()
            system = {"type": "DaskSystem", "address": cluster.scheduler_address}
            (remote,) = stt_workflows.run(
                path, output_dir=tmp_path / "remote", settings={"systems.cluster": system}
            ).results
            assert workers[0].poll() is not None
        finally:
            for worker in workers:
                worker.kill()
    assert [each.hypothesis for each in remote.utterances] == [each.hypothesis for each in local.utterances]
    assert (remote.wer, "Dask" in remote.machine) == (local.wer, True)
    assert list((tmp_path / "b/received").rglob("encoder.onnx"))
