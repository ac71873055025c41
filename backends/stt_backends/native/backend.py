"""The declaration. What the kernels cannot run, OpenVINO does."""

import functools
import logging
import time
from collections.abc import Iterator, Sequence

import numpy as np

from stt_backends.native import structure
from stt_backends.native.conformer import ConformerSession
from stt_backends.native.conformer_structure import conformer_of
from stt_backends.native.decoder import Decoder
from stt_backends.native.encoder import Encoder
from stt_backends.native.graph_file import outputs_of
from stt_backends.native.library import Library, UnsupportedError, chosen_library
from stt_backends.native.operations import Floats
from stt_backends.native.small_graph import SmallGraphSession
from stt_backends.native.transformer import Encode, NativeTransformer, head_table
from stt_backends.native.workers import Workers
from stt_workflows.plugin import (
    Backend,
    Device,
    EncoderDecoder,
    Feeds,
    Graph,
    InputError,
    Model,
    Session,
    find_backend,
    return_freed_memory,
)

_UNKNOWN_GRAPH = (UnsupportedError, LookupError, ValueError)  # a missing output, or a node with other inputs
_TRANSFORMER_ROLES = {"encoder", "decoder", "head"}
_KNOWN_ROLES = (_TRANSFORMER_ROLES, {"conformer"}, {"conformer", "predictor", "joint"}, {"lstm_step"})
_WITHOUT_KERNELS = (
    'sys_platform not in "linux win32 darwin" or platform_machine not in "x86_64 AMD64 aarch64 ARM64 arm64"'
)

log = logging.getLogger("stt_workflows.runtime")


class NativeBackend(Backend):
    name = "native kernels"
    formats = ("openvino",)

    @classmethod
    def prefers(cls, model: Model) -> bool:
        roles = {graph.role for graph in model.manifest.graphs}
        return "quantized" in model.manifest.traits and roles in _KNOWN_ROLES

    @classmethod
    def devices(cls, device: Device) -> Sequence[str]:
        try:
            library = chosen_library() if device == "cpu" else None
            return [library.name] if library else []
        except UnsupportedError:
            return []

    @classmethod
    def requirements(cls, model: Model) -> Sequence[str]:
        return ["openvino"]

    def requirement_markers(self) -> dict[str, str]:
        return {} if "_openvino" in vars(self) else {"openvino": _WITHOUT_KERNELS}

    def obstacle(self, device: Device) -> str | None:
        return None if device == "cpu" else super().obstacle(device)

    def compile(self, graph: Graph, device: Device) -> Session:
        sessions = {} if graph.role in _TRANSFORMER_ROLES else self._sessions
        return sessions.get(graph.role) or self._openvino.compile(graph, device)

    def encoder_decoder(self, watched: Sequence[tuple[int, int]]) -> EncoderDecoder | None:
        started = time.perf_counter()
        library = self._library()
        if library:
            try:
                return self._transformer(library, watched)
            except _UNKNOWN_GRAPH as error:
                log.warning("The native kernels do not take this model: %s. OpenVINO runs it, more slowly.", error)
            finally:
                self.placement.compile_s += time.perf_counter() - started
        self.placement.runtime = self._openvino.runtime
        return None

    @functools.cached_property
    def _sessions(self) -> dict[str, Session]:
        """By role, for graphs that run one at a time."""
        sessions: dict[str, Session] = {}
        roles = dict.fromkeys(graph.role for graph in self.model.manifest.graphs)
        library = self._library()
        if not library:
            self.placement.runtime = self._openvino.runtime
            return sessions
        workers = Workers(library, self.placement.threads)
        for role in roles:
            try:
                outputs = outputs_of(self.model, role)
                if role == "conformer":
                    sessions[role] = ConformerSession(workers, conformer_of(outputs))
                else:
                    sessions[role] = SmallGraphSession(workers, outputs)
            except _UNKNOWN_GRAPH as error:
                log.warning("The native kernels do not take the %s: %s. OpenVINO runs it, more slowly.", role, error)
        return_freed_memory()
        runtimes = [self._openvino.runtime] if len(sessions) < len(roles) else []
        if sessions:
            runtimes.append(f"{self.name}, {library.name}")
        self.placement.runtime = " and ".join(runtimes)
        return sessions

    def _library(self) -> Library | None:
        try:
            return chosen_library()
        except UnsupportedError as error:
            log.warning("The native kernels cannot run: %s. OpenVINO runs the model, more slowly.", error)
            return None

    def _transformer(self, library: Library, watched: Sequence[tuple[int, int]]) -> NativeTransformer:
        parts = structure.decoder_of(outputs_of(self.model, "decoder"))
        head = structure.head_of(outputs_of(self.model, "head"))
        workers = Workers(library, self.placement.threads)
        decoder = Decoder(workers, parts, watched)
        runtime = self.name
        try:
            encode: Encode = Encoder(
                workers, structure.encoder_of(outputs_of(self.model, "encoder"), parts), decoder.width
            )
        except _UNKNOWN_GRAPH:  # such as one with calibrated activations
            encode = functools.partial(self._encode_in_openvino, len(parts.blocks))
            runtime = f"{self._openvino.runtime} and {self.name}"
        self.placement.runtime = f"{runtime}, {library.name}"
        return NativeTransformer(workers, encode, decoder, head_table(head, parts, decoder))

    def _encode_in_openvino(self, layers: int, feeds: Feeds) -> Iterator[Floats]:
        names = [f"cross_{kind}_{layer}" for layer in range(layers) for kind in ("key", "value")]
        positions = len(feeds["positions"])
        graph = next(each for each in self.model.graphs("encoder") if each.sizes.get("positions") in (None, positions))
        outputs = self.session(graph).run(feeds, names)
        for pair in zip(outputs[0::2], outputs[1::2], strict=True):
            by_position = np.concatenate([np.asarray(each)[0] for each in pair]).transpose(1, 0, 2)
            yield by_position.reshape(len(by_position), -1)

    @functools.cached_property
    def _openvino(self) -> Backend:
        """Importing it takes time and memory, which most models here can do without."""
        try:
            return find_backend("openvino")(self.model, self.placement)
        except ModuleNotFoundError:
            raise InputError("Without the native kernels, this needs OpenVINO: pip install openvino") from None
