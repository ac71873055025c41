"""Every command of the README and the tutorial runs, as it is written there."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from helpers import ROOT, wer

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]


def blocks_of(page):
    return re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def commands_in(block):
    return [shlex.split(part, comments=True) for line in block.splitlines() for part in line.split("&&")]


@pytest.fixture
def folder(tmp_path, clips, monkeypatch):
    """With the recordings that both pages suppose."""
    if psutil.virtual_memory().total < 12 * 10**9:
        pytest.skip("needs 12 GB of memory, to build Parakeet beside other tests")
    if os.name == "nt":
        pytest.skip("the commands are written for a POSIX shell")
    (tmp_path / "recordings").mkdir()
    for clip in clips:  # only in the long one do the models differ, which `review` needs
        shutil.copy(clip.audio, tmp_path / "recordings")
    shutil.copy(clips[1].audio, tmp_path / "meeting.opus")
    monkeypatch.delenv("STT_WORKFLOWS_REFEREE")
    return tmp_path


def heed_ctrl_c():
    """A test run in the background ignores it, and so would its children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def run(words, folder):
    """Returns its output. pip and pytest would change or repeat this very test run, so they make a dry run."""
    if words[:4] == ["python", "-m", "pip", "install"]:
        words = [*words, "--dry-run"]
        folder = ROOT
    elif words[:3] == ["python", "-m", "pytest"]:
        words = [*words, "--collect-only", "--quiet", "--numprocesses=0"]
        folder = ROOT
    programs = {"python": [sys.executable], "stt-workflows": [sys.executable, "-m", "stt_workflows"]}
    command = [*programs.get(words[0], words[:1]), *words[1:]]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, encoding="utf-8", preexec_fn=heed_ctrl_c
    ) as process:
        if words[1] == "review":  # it serves its page until Ctrl-C
            for line in process.stdout:
                if "http://127.0.0.1" in line:
                    process.send_signal(signal.SIGINT)
        output = process.stdout.read()
    assert process.returncode == 0, words
    return output


@pytest.mark.slow
@pytest.mark.parametrize(("page", "python"), [("README.md", "python"), ("docs/tutorial.md", "app-env/bin/python")])
def test_every_command_runs(folder, clips, page, python):
    transcripts = []
    for language, block in blocks_of(page):
        for words in commands_in(block) if language == "sh" else [[python, "-c", block]]:
            output = run(words, folder)
            if "transcribe" in " ".join(words):
                transcripts.append(output)
    assert len(transcripts) >= 2
    assert all(wer(clips[1].reference, text) == 0 for text in transcripts)
    assert (folder / "out/report.html").is_file()


def anchors_of(page):
    text = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"
