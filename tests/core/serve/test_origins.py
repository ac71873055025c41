"""A web page from elsewhere cannot use a server without a key through its user's browser."""

import pytest
from starlette.testclient import WebSocketDenialResponse

from helpers import SPOKEN
from serving import REALTIME, client_of, service_of
from stt_workflows import InputError
from stt_workflows.serve.origins import Origins

APP = "https://app.example"


def statuses(client, **headers):
    """Of an upload, and of a live session."""
    upload = client.post("/v1/audio/transcriptions", files={"file": SPOKEN.read_bytes()}, headers=headers)
    try:
        with client.websocket_connect(REALTIME, headers=headers):
            return upload.status_code, 101
    except WebSocketDenialResponse as denial:
        return upload.status_code, denial.status_code


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": APP},
        {"origin": "null"},
        {"origin": "http://localhost:3000"},
        {"host": "rebound.example"},
        {"host": "rebound.example", "origin": "http://rebound.example"},
        {"host": "localhost.example"},
        {"host": "["},
    ],
    ids=str,
)
def test_a_foreign_page_or_name_is_refused(tmp_path, headers):
    assert statuses(client_of(service_of("ctc-onnx", tmp_path)), **headers) == (403, 403)


@pytest.mark.parametrize(
    "headers",
    [{}, {"origin": "http://localhost"}, {"host": "127.0.0.1:8000"}, {"host": "[::1]:80", "origin": "http://[::1]:80"}],
    ids=str,
)
def test_a_program_and_the_servers_own_page_are_served(tmp_path, headers):
    assert statuses(client_of(service_of("ctc-onnx", tmp_path)), **headers) == (200, 101)


def test_an_allowed_page_may_also_read_the_answer(tmp_path):
    client = client_of(service_of("ctc-onnx", tmp_path), Origins(["https://App.example:443/"], ["Speech.example"]))
    assert statuses(client, origin=APP, host="speech.example:8000") == (200, 101)
    assert statuses(client, origin="https://other.example") == (403, 403)
    assert client.get("/v1/models", headers={"origin": APP}).headers["access-control-allow-origin"] == APP


def test_with_a_key_the_key_decides_and_a_browser_may_ask_before_it_sends_one(tmp_path):
    service = service_of("ctc-onnx", tmp_path, api_key="k")
    assert statuses(client_of(service), origin=APP, host="speech", authorization="Bearer k") == (200, 101)
    asked = {"origin": APP, "access-control-request-method": "POST", "access-control-request-headers": "authorization"}
    assert client_of(service, Origins([APP])).options("/v1/audio/transcriptions", headers=asked).status_code == 200


@pytest.mark.parametrize("given", ["app.example", "https://app.example/page", "https://*.example"])
def test_an_origin_that_no_browser_would_send_is_refused(given):
    with pytest.raises(InputError, match="--allow-origin"):
        Origins([given])
