"""The real server on loopback, and the official clients."""

import contextlib
import http.client
import re
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import openai
import pytest
import tritonclient.grpc
from starlette.testclient import TestClient

import stt_workflows
from helpers import unzipped
from stt_workflows.serve.http_app import create_app
from stt_workflows.serve.origins import Origins
from stt_workflows.serve.service import Limits, Service

NAME, KEY = "whisper-tiny", "secret"
HEADERS = {"authorization": f"Bearer {KEY}"}
REALTIME = "ws://localhost/v1/realtime"


def service_of(name, folder, api_key=None):
    """With a stored toy package."""
    return Service(stt_workflows.load(unzipped(name, folder)), "toy", Limits(9, 99, 4), api_key)


def client_of(service, origins=None):
    """Calls the application in this process."""
    return TestClient(create_app(service, origins or Origins()), base_url="http://localhost")


@contextlib.contextmanager
def serving(package, *options):
    command = [sys.executable, "-m", "stt_workflows", "serve", package, "--port", "0", "--api-key", KEY, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            rest, grpc, *others = re.findall(r"127\.0\.0\.1:\d+", process.stdout.readline())
            client = openai.OpenAI(
                base_url=f"http://{rest}/v1",
                api_key=KEY,
                max_retries=0,
                http_client=openai.DefaultHttpxClient(trust_env=False),
            )
            yield SimpleNamespace(process=process, rest=rest, grpc=grpc, client=client, others=others)
        finally:
            process.kill()


def ask(server, audio, **options):
    return server.client.audio.transcriptions.create(model=NAME, file=("audio", audio), **options)


def fetch(server, path, method="GET", body=None, headers=HEADERS):
    with contextlib.closing(http.client.HTTPConnection(server.rest)) as connection:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def metric(server, name):
    return float(re.search(rf"^{name} (\S+)", fetch(server, "/metrics")[1], re.MULTILINE)[1])


def wait_for_requests(server, count):
    for _ in range(1200):
        if metric(server, "stt_requests_in_progress") == count:
            return
        time.sleep(0.05)
    pytest.fail(f"the server never had {count} requests in work")


def infer(server, module, audio, name="audio", headers=HEADERS):
    tensor = module.InferInput(name, [1], "BYTES")
    tensor.set_data_from_numpy(np.array([audio], object))
    with module.InferenceServerClient(server.grpc if module is tritonclient.grpc else server.rest) as client:
        assert client.is_server_ready()
        return client.infer(NAME, [tensor], headers=dict(headers)).as_numpy("text")[0].decode()
