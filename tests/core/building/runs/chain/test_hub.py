"""Weights from a Hub on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest
from huggingface_hub import _snapshot_download, constants

from stt_workflows.building.model_files.checkpoint import Checkpoint
from stt_workflows.errors import InputError, WorkError

COMMIT = "c" * 40
SHARDS = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]
INDEX = json.dumps({"weight_map": dict(zip("abc", [*SHARDS, SHARDS[0]], strict=True))})


@pytest.fixture
def files(monkeypatch, tmp_path):
    """The repository's, by name. A number in place of the text is the status that the Hub fails with."""
    served = {"config.json": "{}"}

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            listing = json.dumps({"id": "a/b", "sha": COMMIT, "siblings": [{"rfilename": name} for name in served]})
            paths = {f"/a/b/resolve/{COMMIT}/{name}": text for name, text in served.items()}
            tree = [
                {"type": "file", "path": name, "size": len(str(text)), "oid": "0" * 40} for name, text in served.items()
            ]
            paths["/api/models/a/b/revision/main"] = listing
            paths[f"/api/models/a/b/tree/{COMMIT}"] = json.dumps(tree)
            text = paths.get(self.path.partition("?")[0], 404)
            body = b"{}" if isinstance(text, int) else text.encode()
            self.send_response(text if isinstance(text, int) else 200)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", len(body))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(huggingface_hub, "snapshot_download", _snapshot_download.snapshot_download)
        yield served
        server.shutdown()


def weights():
    return [path.name for path in Checkpoint.find("a/b").weight_files()]


@pytest.mark.parametrize("names", [["model.safetensors"], ["pytorch_model.bin"], SHARDS])
def test_the_weights_are_found(files, names):
    files |= {name: name for name in names} | ({"model.safetensors.index.json": INDEX} if names == SHARDS else {})
    assert weights() == names


@pytest.mark.parametrize("shards", [[], SHARDS])
def test_a_whole_file_counts_before_an_index(files, shards):
    files |= {name: name for name in ["model.safetensors", *shards]} | {"model.safetensors.index.json": INDEX}
    assert weights() == ["model.safetensors"]


def test_a_failed_download_is_not_taken_for_a_model_without_weights_or_with_fewer(files, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"it has no model\.safetensors"):
        weights()
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "other"))  # the client remembers what a commit holds
    files |= {"model.safetensors.index.json": INDEX, SHARDS[0]: "first"}
    with pytest.raises(InputError, match=f"it lacks {SHARDS[1]}"):
        weights()
    files[SHARDS[1]] = 403
    with pytest.raises(WorkError, match=f"{SHARDS[1]} could not be downloaded"):
        weights()
    files[SHARDS[1]] = "second"
    assert weights() == SHARDS


def test_cached_weights_need_no_hub(files):
    files["pytorch_model.bin"] = "weights"
    assert weights() == ["pytorch_model.bin"]
    files |= {"model.safetensors": 403, "pytorch_model.bin": 403}
    assert weights() == ["pytorch_model.bin"]


@pytest.mark.parametrize("names", [["pytorch_model.bin"], SHARDS])
def test_the_size_of_a_download_is_known_before_it_and_nothing_after_it(files, names):
    files |= dict.fromkeys(names, "12345") | ({"model.safetensors.index.json": INDEX} if names == SHARDS else {})
    assert Checkpoint.find("a/b").bytes_to_download() == 5 * len(names)
    weights()
    assert Checkpoint.find("a/b").bytes_to_download() == 0
