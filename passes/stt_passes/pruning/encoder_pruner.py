"""Prunes an encoder's feed-forward networks, from the first to the last.

Each is refitted to give what the unpruned encoder has at that point, from what the pruned networks before it give. So
it also mends their errors, which would otherwise add up.
"""

from collections.abc import Iterable, Iterator, Sequence

import onnx_ir as ir
import torch
from torch import Tensor

from stt_passes.pruning.networks import feed_forward_networks
from stt_passes.pruning.surgeon import Statistics
from stt_passes.pruning.torch_graph import TorchGraph, Values, constant_of
from stt_workflows.plugin import Feeds, InputError, track

# A position is one step of the encoder's sequence: 80 ms for Parakeet, and 20 ms for Whisper.
_POSITIONS_FOR_SENSITIVITY = 3000
_POSITIONS_FOR_GRADIENTS_AT_ONCE = 500  # each holds several MiB until the backward pass
_POSITIONS_FOR_BUDGET = 8000
_POSITIONS_IN_A_BATCH = 1400  # larger tensors would come as fresh pages from the system, which is slow
_SENSITIVITY_FLOOR = 0.05  # of the mean, so that no direction counts for nothing because the sample missed it
_GROUP = 64  # the native kernels and NPUs work on so many channels at once
_LEAST_GROUPS = 16  # a tiny network is cut more finely than that


class EncoderPruner:
    def __init__(self, graph: ir.Graph, threads: int | None = None) -> None:
        if threads:
            torch.set_num_threads(threads)
        self.networks = feed_forward_networks(graph)
        if not self.networks:
            raise InputError("the encoder has no feed-forward network. Put this pass straight after OnnxConversion.")
        self._graph = TorchGraph(graph)
        self._start = self._graph.place_of(self.networks[0].residual)
        self._chunks: list[Values] = []  # as far as `_start`, up to which pruning changes nothing
        self._lengths: list[int] = []  # of each, in positions

    @property
    def positions(self) -> int:
        return sum(self._lengths)

    def take(self, all_feeds: Iterable[Feeds], most_positions: int) -> None:
        for feeds in all_feeds:
            chunk = self._graph.start(feeds)
            self._graph.run([[chunk]], 0, self._start)
            self._chunks.append(chunk)
            self._lengths.append(chunk[self.networks[0].residual].shape[1])
            if self.positions >= most_positions:
                return

    def prune(self, strength: float) -> None:
        """Removes that share of the neurons from the graph."""
        sensitivities = self._sensitivities()
        neuron_counts = neurons_to_keep(self._rough_harms(sensitivities), strength)
        original = _copies(self._chunks)
        pruned = _copies(self._chunks)
        original_at = self._start
        pruned_at = self._start
        for index, network in enumerate(track(self.networks, "Pruning", "network")):
            original_at = self._advance(original, original_at, network.output)
            pruned_at = self._advance(pruned, pruned_at, network.contract.input)
            statistics = Statistics(constant_of(network.contract.weights))
            for batch in self._batches(pruned, _POSITIONS_IN_A_BATCH):
                wanted = _rows(original[batch], network.output) - _rows(pruned[batch], network.residual)
                if network.contract.bias is not None:
                    wanted -= constant_of(network.contract.bias)
                statistics.add(_rows(pruned[batch], network.contract.input), wanted)
            fit = statistics.best_fit(neuron_counts[index], sensitivities[index])
            network.keep(fit.neurons, fit.weights)
            for chunk in pruned:
                chunk[network.contract.input] = chunk[network.contract.input].index_select(-1, fit.neurons)

    def _sensitivities(self) -> list[Tensor]:
        """For each network, [width, width]: how an error in its output carries into the encoder's outputs.

        The gradients of random mixtures of those outputs estimate it.
        """
        generator = torch.Generator().manual_seed(0)
        width = self._chunks[0][self.networks[0].residual].shape[-1]
        moments = [torch.zeros(width, width) for _ in self.networks]
        sample = self._sample(_POSITIONS_FOR_SENSITIVITY)
        batches = list(self._batches(sample, _POSITIONS_FOR_GRADIENTS_AT_ONCE))
        for batch in track(batches, "Weighing the layers", "batch"):
            for moment, gradients in zip(moments, self._gradients(sample[batch], generator), strict=True):
                moment.addmm_(gradients.T, gradients)
        floors = [_SENSITIVITY_FLOOR * float(moment.diagonal().mean()) + 1e-30 for moment in moments]
        return [
            torch.linalg.cholesky(moment + floor * torch.eye(width))
            for moment, floor in zip(moments, floors, strict=True)
        ]

    def _gradients(self, chunks: Sequence[Values], generator: torch.Generator) -> list[Tensor]:
        """For each network's output, [positions, width]."""
        chunks = _copies(chunks)
        at = self._start
        watched = []
        for network in self.networks:
            stop = self._graph.place_of(network.output)
            self._graph.run([chunks], at, stop)
            at = stop
            watched += [chunk[network.output].requires_grad_() for chunk in chunks]
        self._graph.run([chunks], at, len(self._graph.nodes))
        outputs = [chunk[value] for chunk in chunks for value in self._graph.graph.outputs]
        mixtures = [torch.randn(output.shape, generator=generator) for output in outputs]
        gradients = torch.autograd.grad(outputs, watched, mixtures)
        return list(torch.cat(gradients, dim=1)[0].chunk(len(self.networks)))

    def _rough_harms(self, sensitivities: Sequence[Tensor]) -> list[Tensor]:
        chunks = _copies(self._sample(_POSITIONS_FOR_BUDGET))
        at = self._start
        harms = []
        for index, network in enumerate(track(self.networks, "Sharing out the neurons", "network")):
            at = self._advance(chunks, at, network.contract.input)
            statistics = Statistics(constant_of(network.contract.weights))
            for batch in self._batches(chunks, _POSITIONS_IN_A_BATCH):
                statistics.add(_rows(chunks[batch], network.contract.input))
            harms.append(statistics.rough_harms(sensitivities[index]))
        return harms

    def _advance(self, chunks: Sequence[Values], at: int, until: ir.Value) -> int:
        """Returns where in the graph the chunks are then."""
        stop = self._graph.place_of(until)
        self._graph.run((chunks[batch] for batch in self._batches(chunks, _POSITIONS_IN_A_BATCH)), at, stop)
        return stop

    def _sample(self, positions: int) -> list[Values]:
        return self._chunks[next(self._batches(self._chunks, positions))]

    def _batches(self, chunks: Sequence[Values], positions: int) -> Iterator[slice]:
        """Of about so many positions each. `chunks` are the first of all, or copies of them."""
        first = 0
        for stop in range(1, len(chunks) + 1):
            if sum(self._lengths[first:stop]) >= positions or stop == len(chunks):
                yield slice(first, stop)
                first = stop


def neurons_to_keep(harms: Sequence[Tensor], strength: float) -> list[int]:
    """For each network. `harms` has the cost of each further neuron's removal, and the cheapest groups go."""
    group = max(1, min(_GROUP, min(map(len, harms)) // _LEAST_GROUPS))
    costs = [[float(part.sum()) for part in torch.split(own, group)] for own in harms]
    groups_removed = [0] * len(harms)
    for _ in range(round(strength * sum(map(len, harms)) / group)):
        can_lose_more = [index for index, own in enumerate(costs) if groups_removed[index] < len(own) - 1]
        cheapest = min(can_lose_more, key=lambda index: costs[index][groups_removed[index]])
        groups_removed[cheapest] += 1
    return [len(own) - group * removed for own, removed in zip(harms, groups_removed, strict=True)]


def _copies(chunks: Sequence[Values]) -> list[Values]:
    return [dict(chunk) for chunk in chunks]


def _rows(chunks: Sequence[Values], value: ir.Value) -> Tensor:
    """[positions, channels]"""
    return torch.cat([chunk[value][0] for chunk in chunks])
