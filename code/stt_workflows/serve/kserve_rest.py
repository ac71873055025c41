"""KServe v2 over REST, with the binary extension that Triton's client uses."""

import asyncio
import base64
import io
import json
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, ValidationError

from stt_workflows.serve import kserve
from stt_workflows.serve.service import RefusalError, Service, check_json_size
from stt_workflows.transcript.records import Transcript

_JSON_LENGTH = "Inference-Header-Content-Length"


class _Tensor(BaseModel):
    name: str
    datatype: str = ""
    shape: list[int] = []
    data: Any = None
    parameters: dict[str, Any] = {}


class _InferRequest(BaseModel):
    id: str = ""
    inputs: list[_Tensor]
    outputs: list[_Tensor] = []
    parameters: dict[str, Any] = {}


def router(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/v2")

    async def server_metadata() -> Response:
        return JSONResponse(kserve.SERVER_METADATA)

    async def live() -> Response:
        return JSONResponse({"live": True, "ready": service.health.is_good})

    async def ready() -> Response:
        return readiness({"live": True})

    def readiness(about: dict[str, Any]) -> Response:
        return JSONResponse(about | {"ready": service.health.is_good}, 200 if service.health.is_good else 503)

    async def model_metadata(request: Request) -> Response:
        _check_model(service, request)
        return JSONResponse(kserve.model_metadata(service))

    async def model_ready(request: Request) -> Response:
        _check_model(service, request)
        return readiness({"name": service.name})

    async def infer(request: Request) -> Response:
        _check_model(service, request)
        if request.headers.get("content-encoding", "identity") != "identity":
            raise RefusalError(415, "A compressed request is not taken. Send a compressed audio format instead.")
        asked, audio = await asyncio.to_thread(parse, await request.body(), request.headers.get(_JSON_LENGTH))
        transcript = await service.transcribe(
            io.BytesIO(audio), kserve.options_from(asked.parameters), request.is_disconnected
        )
        return _reply(service, asked, transcript)

    routes.add_api_route("", server_metadata)
    routes.add_api_route("/health/live", live)
    routes.add_api_route("/health/ready", ready)
    for model in ("/models/{name}", "/models/{name}/versions/{version}"):
        routes.add_api_route(model, model_metadata)
        routes.add_api_route(f"{model}/ready", model_ready)
        routes.add_api_route(f"{model}/infer", infer, methods=["POST"])
    return routes


def _check_model(service: Service, request: Request) -> None:
    kserve.check_model(service, request.path_params["name"], request.path_params.get("version", ""))


def parse(body: bytes, json_length: str | None) -> tuple[_InferRequest, bytes]:
    if json_length is not None and not (json_length.isdecimal() and len(json_length) < 12):
        raise RefusalError(400, f"{_JSON_LENGTH} should be a number of bytes.")
    end = len(body) if json_length is None else int(json_length)
    check_json_size(body, end)
    try:
        asked = _InferRequest.model_validate_json(body[:end])
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"])) or "the top"
        raise RefusalError(
            400, f'Not a KServe v2 request, at {place}: {first["msg"]}. It needs one input, "{kserve.INPUT}".'
        ) from None
    kserve.check_tensors(
        [(each.name, each.datatype, each.shape) for each in asked.inputs], [each.name for each in asked.outputs]
    )
    if asked.inputs[0].data is None:
        return asked, kserve.unpack(body[end:])
    try:
        (text,) = asked.inputs[0].data
        while isinstance(text, list):  # the data may be nested as its shape is
            (text,) = text
        return asked, base64.b64decode(text.encode().translate(None, b" \t\r\n"), validate=True)
    except (ValueError, TypeError, AttributeError):
        raise RefusalError(
            400,
            f'In JSON, the data of "{kserve.INPUT}" is a list of one string: the file in base64. Paths and URLs are '
            "not opened.",
        ) from None


def _reply(service: Service, asked: _InferRequest, transcript: Transcript) -> Response:
    output = kserve.tensor(kserve.OUTPUT)
    reply: dict[str, Any] = {
        "model_name": service.name,
        "model_version": kserve.VERSION,
        "id": asked.id,
        "outputs": [output],
    }
    parameters = kserve.reply_parameters(transcript)
    if parameters:
        reply["parameters"] = parameters
    wishes = [each.parameters.get("binary_data") for each in asked.outputs] or [
        asked.parameters.get("binary_data_output")
    ]
    if not wishes[0]:
        output["data"] = [transcript.text]
        return JSONResponse(reply)
    raw = kserve.pack(transcript.text)
    output["parameters"] = {"binary_data_size": len(raw)}
    header = json.dumps(reply).encode()
    return Response(header + raw, headers={_JSON_LENGTH: str(len(header))}, media_type="application/octet-stream")
