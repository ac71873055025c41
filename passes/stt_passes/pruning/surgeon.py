"""Chooses the neurons that a network misses least, and refits the others to stand in for them.

This is Optimal Brain Surgeon (Hassibi and Stork, 1993), applied to whole neurons of one layer. The harm of an error `e`
in the layer's output is |e @ sensitivity|².
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from stt_passes.pruning.torch_graph import for_products, product

_DAMPING = 0.05  # of the typical neuron's energy. It keeps the refitted weights near the trained ones.
_OWN_DAMPING = 0.01  # of a neuron's own energy, which covers the rounding of bfloat16
_GRAM_BLOCK = 512  # neurons. Only the blocks above the diagonal are computed.
_STEPS = 16  # to remove all neurons. Those of one step are chosen together, though one may stand in for another.


class Statistics:
    """What least squares needs to know of a layer, whose `weights` are [neurons, width]."""

    def __init__(self, weights: Tensor) -> None:
        self._weights = weights
        self._quick_weights = for_products(weights)
        self._upper_gram = torch.zeros(len(weights), len(weights))  # of each batch's activations less their mean
        self._means: list[Tensor] = []  # each times the root of its batch's rows
        self._cross = torch.zeros(weights.shape)

    def add(self, activations: Tensor, wanted: Tensor | None = None) -> None:
        """`activations` is [rows, neurons]. `wanted` is [rows, width]: the outputs, if not those of the weights."""
        mean = activations.mean(dim=0)
        self._means.append(mean * len(activations) ** 0.5)
        centred = for_products(activations - mean)  # the sums of products stay small, and so does their rounding
        for first in range(0, len(mean), _GRAM_BLOCK):
            block = slice(first, first + _GRAM_BLOCK)
            self._upper_gram[block, first:] += centred[:, block].T @ centred[:, first:]
        if wanted is not None:
            missing = wanted - product(activations, self._quick_weights)
            self._cross += centred.T @ for_products(missing)
            self._cross.addr_(mean, missing.sum(dim=0))

    def rough_harms(self, sensitivity: Tensor) -> Tensor:
        """What the removal of each further neuron would cost, if the weakest went first."""
        gram = self._damped_gram()
        effects = self._weights @ sensitivity
        strongest_first = (gram.diagonal() * effects.square().sum(dim=1)).argsort(descending=True, stable=True)
        # In this order, row i of the factor is what neuron i adds to all the stronger ones.
        factor = torch.linalg.cholesky(gram[strongest_first][:, strongest_first], upper=True)
        harms: Tensor = (factor @ effects[strongest_first]).square().sum(dim=1)
        return harms.flip(0)

    def best_fit(self, neuron_count: int, sensitivity: Tensor) -> "Fit":
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(self._damped_gram()))
        fit = Fit(torch.arange(len(inverse)), self._weights + inverse @ self._cross, inverse)
        step = max(1, len(inverse) // _STEPS)
        while len(fit.neurons) > neuron_count:
            fit = fit.without_least_missed(min(step, len(fit.neurons) - neuron_count), sensitivity)
        return fit

    def _damped_gram(self) -> Tensor:
        means = torch.stack(self._means)
        gram = self._upper_gram.triu() + self._upper_gram.triu(1).T
        gram.addmm_(means.T, means)
        energies = gram.diagonal()
        typical = max(float(energies.median()), 0.01 * float(energies.mean()), 1e-12)  # most neurons may be dead
        energies += _DAMPING * typical + _OWN_DAMPING * energies
        return gram


@dataclass(frozen=True)
class Fit:
    neurons: Tensor
    """The indices of those that are left."""
    weights: Tensor
    """[neurons, width]"""
    inverse_gram: Tensor

    def without_least_missed(self, count: int, sensitivity: Tensor) -> "Fit":
        effects = product(self.weights, for_products(sensitivity))
        order = (effects.square().sum(dim=1) / self.inverse_gram.diagonal()).argsort(stable=True)
        removed = order[:count]
        kept = order[count:].sort().values
        of_removed = self.inverse_gram[removed]
        whiten = torch.linalg.inv(torch.linalg.cholesky(of_removed[:, removed]))
        coupling = whiten @ of_removed[:, kept]  # [removed, kept]
        lost = whiten @ self.weights[removed]  # [removed, width]
        return Fit(
            neurons=self.neurons[kept],
            weights=self.weights[kept].addmm_(coupling.T, lost, alpha=-1),
            inverse_gram=self.inverse_gram[kept][:, kept].addmm_(coupling.T, coupling, alpha=-1),
        )
