"""The default number of threads follows what the process may use, and not what the machine has."""

import pytest

from stt_workflows import cores
from stt_workflows.model.manifest import CPU
from stt_workflows.plugin import Placement


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Linux's files for eight cores with two threads each. Call it with those of the control groups."""

    def make(groups, files, allowed=range(16)):
        siblings = {f"cpus/cpu{n}/topology/thread_siblings_list": f"{n % 8},{n % 8 + 8}" for n in range(16)}
        for name, content in (siblings | {"own": groups} | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content + "\n")
        for name, path in (("_OWN_GROUPS", "own"), ("_CONTROL_GROUPS", "."), ("_PROCESSORS", "cpus")):
            monkeypatch.setattr(cores, name, tmp_path / path)
        monkeypatch.setattr(cores, "allowed_processors", lambda: list(allowed))
        monkeypatch.setattr("os.cpu_count", lambda: 16)
        return cores.usable_cores(), Placement(tmp_path, CPU, None).threads

    return make


def test_hyperthreads_are_not_counted(machine):
    assert machine("0::/", {"cpu.max": "max 100000"}) == (8, None)
    assert machine("0::/", {}, allowed=[0, 1, 8, 9]) == (2, 2)


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/pod/app", {"pod/cpu.max": "350000 100000", "pod/app/cpu.max": "max 100000"}, 3),
        (
            "3:cpu,cpuacct:/docker/1",
            {"cpu,cpuacct/cpu.cfs_quota_us": "400000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            4,
        ),
    ],
)
def test_a_containers_quota_limits_every_backend(machine, groups, files, expected):
    assert machine(groups, files) == (expected, expected)
