import os
import subprocess
import sys
import threading
import time

import psutil
import pytest

import stt_workflows
from helpers import write_manifest
from spoiled import at_most, workflow


@pytest.mark.slow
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
