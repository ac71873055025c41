"""KServe v2 over gRPC. The stubs are tritonclient's, so that its client can share a process with the server."""

import io
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import grpc
from tritonclient.grpc import service_pb2 as messages
from tritonclient.grpc import service_pb2_grpc as stubs

from stt_workflows.serve import kserve
from stt_workflows.serve.service import RefusalError, Service

_CODES = {
    401: grpc.StatusCode.UNAUTHENTICATED,
    404: grpc.StatusCode.NOT_FOUND,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
    429: grpc.StatusCode.RESOURCE_EXHAUSTED,
}
_SPARE_CALLS = 16  # beyond the queue, for health checks and for refusing


def create_server(service: Service) -> grpc.aio.Server:
    options = [
        ("grpc.max_receive_message_length", min(service.limits.upload_bytes, 2**31 - 1)),
        ("grpc.so_reuseport", 0),
    ]
    server = grpc.aio.server(options=options, maximum_concurrent_rpcs=service.limits.queue + _SPARE_CALLS)
    stubs.add_GRPCInferenceServiceServicer_to_server(_Servicer(service), server)
    return server


class _Servicer(stubs.GRPCInferenceServiceServicer):  # type: ignore[misc]
    def __init__(self, service: Service) -> None:
        self._service = service

    async def ServerLive(self, request: Any, context: Any) -> Any:
        return messages.ServerLiveResponse(live=True)

    async def ServerReady(self, request: Any, context: Any) -> Any:
        return messages.ServerReadyResponse(ready=True)

    async def ServerMetadata(self, request: Any, context: Any) -> Any:
        async with self._guarded(context):
            return messages.ServerMetadataResponse(**kserve.SERVER_METADATA)

    async def ModelReady(self, request: Any, context: Any) -> Any:
        async with self._guarded(context):
            return messages.ModelReadyResponse(ready=request.name == self._service.name)

    async def ModelMetadata(self, request: Any, context: Any) -> Any:
        async with self._guarded(context):
            kserve.check_model(self._service, request.name, request.version)
            return messages.ModelMetadataResponse(**kserve.model_metadata(self._service))

    async def ModelInfer(self, request: Any, context: Any) -> Any:
        service = self._service
        async with self._guarded(context, counted=True):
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
            audio = kserve.unpack(raw[0]) if raw else b"".join(request.inputs[0].contents.bytes_contents[:1])
            with service.admission():  # gRPC cancels this coroutine when the client leaves
                transcript = await service.transcribe(io.BytesIO(audio), kserve.options_from(parameters))
        service.requests.labels("grpc", "200").inc()
        return messages.ModelInferResponse(
            model_name=service.name,
            model_version=kserve.VERSION,
            id=request.id,
            parameters={name: {"string_param": text} for name, text in kserve.reply_parameters(transcript).items()},
            outputs=[kserve.tensor(kserve.OUTPUT)],
            raw_output_contents=[kserve.pack(transcript.text)],
        )

    @asynccontextmanager
    async def _guarded(self, context: Any, counted: bool = False) -> AsyncIterator[None]:
        try:
            self._service.check_key(dict(context.invocation_metadata()).get("authorization"))
            yield
        except RefusalError as refusal:
            if counted:
                self._service.requests.labels("grpc", str(refusal.status)).inc()
            await context.abort(_CODES.get(refusal.status, grpc.StatusCode.INVALID_ARGUMENT), str(refusal)[:2000])
