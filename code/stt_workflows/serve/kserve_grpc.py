"""KServe v2 over gRPC. The messages are tritonclient's, so that its client can share a process with the server."""

import asyncio
import io
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from tritonclient.grpc import service_pb2 as messages

from stt_workflows.serve import kserve
from stt_workflows.serve.service import STALLED_S, RefusalError, Service

_CODES = {
    401: grpc.StatusCode.UNAUTHENTICATED,
    404: grpc.StatusCode.NOT_FOUND,
    408: grpc.StatusCode.DEADLINE_EXCEEDED,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
    429: grpc.StatusCode.RESOURCE_EXHAUSTED,
    500: grpc.StatusCode.INTERNAL,
}
_SPARE_CALLS = 16  # beyond the queue, for health checks and for refusing
_LONGEST_UPLOAD_S = 10 * STALLED_S  # gRPC does not show a message's progress
_OPEN_CALLS = ("ServerLive", "ServerReady")
_WORK = "ModelInfer"


def create_server(service: Service) -> grpc.aio.Server:
    options = [
        ("grpc.max_receive_message_length", min(service.limits.upload_bytes, 2**31 - 1)),
        ("grpc.so_reuseport", 0),
    ]
    calls = _Calls(service)
    answers = {
        "ServerLive": calls.server_live,
        "ServerReady": calls.server_ready,
        "ServerMetadata": calls.server_metadata,
        "ModelReady": calls.model_ready,
        "ModelMetadata": calls.model_metadata,
        _WORK: calls.infer,
    }
    handlers = {name: _handler(service, name, answer) for name, answer in answers.items()}
    return grpc.aio.server(
        handlers=[grpc.method_handlers_generic_handler("inference.GRPCInferenceService", handlers)],
        options=options,
        maximum_concurrent_rpcs=service.limits.queue + _SPARE_CALLS,
    )


def _handler(service: Service, name: str, answer: Callable[[Any], Awaitable[Any]]) -> Any:
    """As a stream of requests, which is the same on the wire. gRPC would read a single one before any check."""

    async def guarded(_: object, context: Any) -> Any:
        if name in _OPEN_CALLS:
            return (await answer(None)).SerializeToString()
        try:
            service.check_key(dict(context.invocation_metadata()).get("authorization"))
            with service.admission() if name == _WORK else nullcontext(), service.own_faults():
                reply = await answer(await _request(name, context))  # gRPC cancels this when the client leaves
        except RefusalError as refusal:
            status = refusal.status
            message = str(refusal)[:2000]
        else:
            status = 200
            message = ""
        if name == _WORK:
            service.requests.labels("grpc", str(status)).inc()
        if message:
            await context.abort(_CODES.get(status, grpc.StatusCode.INVALID_ARGUMENT), message)
        return reply.SerializeToString()

    return grpc.stream_unary_rpc_method_handler(guarded)


async def _request(name: str, context: Any) -> Any:
    try:
        async with asyncio.timeout(_LONGEST_UPLOAD_S if name == _WORK else STALLED_S):
            return getattr(messages, f"{name}Request").FromString(await context.read())
    except TimeoutError:
        raise RefusalError(408, "The request did not arrive in time.") from None
    except (DecodeError, TypeError):  # the second where the stream ended without one
        raise RefusalError(400, f"The message is no {name}Request of KServe v2.") from None


class _Calls:
    def __init__(self, service: Service) -> None:
        self._service = service

    async def server_live(self, _: Any) -> Any:
        return messages.ServerLiveResponse(live=True)

    async def server_ready(self, _: Any) -> Any:
        return messages.ServerReadyResponse(ready=self._service.health.is_good)

    async def server_metadata(self, _: Any) -> Any:
        return messages.ServerMetadataResponse(**kserve.SERVER_METADATA)

    async def model_ready(self, request: Any) -> Any:
        is_there = kserve.has_model(self._service, request.name, request.version)
        return messages.ModelReadyResponse(ready=is_there and self._service.health.is_good)

    async def model_metadata(self, request: Any) -> Any:
        kserve.check_model(self._service, request.name, request.version)
        return messages.ModelMetadataResponse(**kserve.model_metadata(self._service))

    async def infer(self, request: Any) -> Any:
        service = self._service
        kserve.check_model(service, request.model_name, request.model_version)
        kserve.check_tensors(
            [(each.name, each.datatype, each.shape) for each in request.inputs],
            [each.name for each in request.outputs],
        )
        parameters = {
            name: getattr(value, value.WhichOneof("parameter_choice") or "string_param")
            for name, value in request.parameters.items()
        }
        raw = request.raw_input_contents
        if raw:
            audio = kserve.unpack(raw[0])
        else:
            contents = request.inputs[0].contents.bytes_contents
            audio = contents[0] if contents else b""
        transcript = await service.transcribe(io.BytesIO(audio), kserve.options_from(parameters))
        return messages.ModelInferResponse(
            model_name=service.name,
            model_version=kserve.VERSION,
            id=request.id,
            parameters={name: {"string_param": text} for name, text in kserve.reply_parameters(transcript).items()},
            outputs=[kserve.tensor(kserve.OUTPUT)],
            raw_output_contents=[kserve.pack(transcript.text)],
        )
