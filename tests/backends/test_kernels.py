"""Every instruction set of this processor against NumPy. With --noconftest this needs only NumPy and pytest."""

import gc
import math
import threading

import numpy as np
import pytest

from stt_backends.native.depthwise import Depthwise
from stt_backends.native.library import NAMES, Activation, Merge, UnsupportedError, instruction_sets, library_for
from stt_backends.native.operations import Distances, Layer, Memory, Norm, Table
from stt_backends.native.projection import Projection
from stt_backends.native.workers import Workers


@pytest.fixture(params=NAMES)
def workers(request):
    if request.param not in instruction_sets():
        pytest.skip(f"this processor lacks {NAMES[request.param]}")
    return Workers(library_for(request.param), 2)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def floats(random, *shape):
    return random.standard_normal(shape, np.float32)


def weights_of(random, outputs, inputs):
    scales = random.uniform(0.5, 1, outputs).astype(np.float32) / np.float32(74 * inputs**0.5)
    return random.integers(-128, 128, (outputs, inputs), np.int8), scales


def in_groups(x, levels=127, run=64):
    """What is left of activations in INT8, with a scale for each `run`."""
    groups = np.pad(x, [(0, 0), (0, -x.shape[1] % run)]).reshape(len(x), -1, run)
    peaks = np.maximum(np.abs(groups).max(axis=2, keepdims=True), np.float32(1e-30))
    return (np.rint(groups * (np.float32(levels) / peaks)) * peaks.astype(float) / levels).reshape(len(x), -1)[
        :, : x.shape[1]
    ]


def empty(*shape):
    return np.full(shape, np.nan, np.float32)


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("rows", [1, 2, 3, 4, 5, 7, 24, 25, 53])
@pytest.mark.parametrize(("inputs", "outputs"), [(1, 1), (3, 5), (64, 64), (65, 63), (130, 129), (8192, 9)])
def test_a_product_is_that_of_the_rounded_activations(workers, random, rows, inputs, outputs):
    (weights, scales), bias, x = (
        weights_of(random, outputs, inputs),
        floats(random, outputs),
        floats(random, rows, inputs),
    )
    x[0, 0] *= 1000
    x[-1, 64:128] = 0
    found = Layer(workers, weights, scales, bias)(x, empty(rows, outputs))
    np.testing.assert_allclose(found, in_groups(x) @ weights.T * scales + bias, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("weight", [-128, 127])
@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize("in_7_bits", [False, True])
def test_the_largest_weights_and_activations_do_not_saturate(workers, weight, sign, in_7_bits):
    layer = Layer(workers, np.full((70, 256), weight, np.int8), np.ones(70, np.float32), may_take_7_bits=in_7_bits)
    found = layer(np.full((7, 256), 127 * sign, np.float32), empty(7, 70))
    np.testing.assert_allclose(found, 256 * 127 * sign * weight, rtol=1e-6)


def test_a_layer_normalises_before_and_applies_gelu_and_adds_after(workers, random):
    (weights, scales), x, before = weights_of(random, 45, 37), 50 + floats(random, 30, 37), floats(random, 30, 45)
    gain, shift = 3 * floats(random, 2, 37)
    layer = Layer(workers, weights, scales, norm=Norm(gain, shift, 0.1), activation=Activation.GELU, merge=Merge.ADD)
    normed = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 0.1) * gain + shift
    product = in_groups(normed.astype(np.float32)) @ weights.T * scales
    assert error(layer(x, before.copy()), before + product * (1 + np.vectorize(math.erf)(product / 2**0.5)) / 2) < 1e-3


def test_a_layer_that_may_takes_7_bits_only_without_vnni_or_neon(workers, random):
    (weights, scales), x = weights_of(random, 70, 130), floats(random, 9, 130)
    levels = 63 if workers.library.name in ("AVX2", "AVX-512") else 127
    found = Layer(workers, weights, scales, may_take_7_bits=True)(x, empty(9, 70))
    np.testing.assert_allclose(found, in_groups(x, levels) @ weights.T * scales, atol=1e-3)


@pytest.mark.parametrize("groups", [2, 4])
@pytest.mark.parametrize(("rows", "width", "inner"), [(1, 5, 3), (7, 256, 512), (200, 330, 1610)])
def test_groups_may_share_a_scale(workers, random, rows, width, inner, groups):
    x = floats(random, rows, width)
    x[0] = 1  # the largest sum that a run can have
    first, second = weights_of(random, inner, width), weights_of(random, width, inner)
    expand = Layer(workers, *first, groups_per_scale=groups)
    contract = Layer(workers, *second, merge=Merge.ADD, groups_per_scale=groups)
    between = expand(x, empty(rows, inner))
    np.testing.assert_allclose(between, in_groups(x, run=64 * groups) @ first[0].T * first[1], atol=1e-3)
    expected = x + in_groups(between, run=64 * groups) @ second[0].T * second[1]
    expand.feed_forward(contract, x)
    np.testing.assert_allclose(x, expected, atol=2e-3)


def sigmoid(x):
    return (1 + np.tanh(x / 2)) / 2


ACTIVATIONS = {
    Activation.LINEAR: lambda x: x,
    Activation.SILU: lambda x: x * sigmoid(x),
    Activation.RELU: lambda x: np.maximum(x, 0),
    Activation.SIGMOID: sigmoid,
}


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_an_activation_holds_at_any_size_and_may_gate_the_output(workers, random, activation):
    (weights, scales), x, before = weights_of(random, 70, 9), floats(random, 8, 9), floats(random, 8, 70)
    x *= np.float32(10) ** np.arange(-2, 6, dtype=np.float32)[:, None]
    found = Layer(workers, weights, scales, activation=activation, merge=Merge.MULTIPLY)(x, before.copy())
    expected = before * ACTIVATIONS[activation](in_groups(x) @ weights.T * scales)
    np.testing.assert_allclose(found, expected, rtol=5e-3, atol=1e-3)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("rows", [25, 193])
def test_weights_too_large_for_the_cache_give_the_same_product(workers, random, rows, threads):
    (weights, scales), x = weights_of(random, 195, 3001), floats(random, rows, 3001)
    found = Layer(Workers(workers.library, threads), weights, scales)(x, empty(rows, 195))
    np.testing.assert_allclose(found, in_groups(x) @ weights.T * scales, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(("rows", "width", "inner"), [(1, 5, 3), (7, 64, 128), (200, 70, 130), (130, 3, 8192)])
def test_a_feed_forward_network_in_one_call_gives_what_its_two_layers_give(workers, random, rows, width, inner):
    x, norm = floats(random, rows, width), Norm(*floats(random, 2, width), 1e-5)
    first, second = weights_of(random, inner, width), weights_of(random, width, inner)
    expand = Layer(workers, *first, floats(random, inner), norm=norm, activation=Activation.SILU)
    contract = Layer(workers, *second, merge=Merge.ADD, may_take_7_bits=True)
    expected = contract(expand(x, empty(rows, inner)), x.copy())
    expand.feed_forward(contract, x)
    np.testing.assert_allclose(x, expected, atol=2e-3)
    with pytest.raises(ValueError, match="do not fit"):
        expand.feed_forward(expand, x)


def test_rows_are_normalised_in_place(workers, random):
    x, (gain, shift) = 7 + floats(random, 53, 37), floats(random, 2, 37)
    expected = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 0.1) * gain + shift
    Norm(gain, shift, 0.1).apply(workers, x)
    np.testing.assert_allclose(x, expected, atol=1e-4)


@pytest.mark.parametrize("has_one_input", [False, True])
@pytest.mark.parametrize(
    ("shape", "size", "stride"), [((1, 1, 3), (9, 1), 1), ((30, 1, 150), (9, 1), 1), ((21, 10, 128), (3, 3), 2)]
)
def test_a_depthwise_convolution_sees_zeros_around_its_input(workers, random, shape, size, stride, has_one_input):
    taps, bias = floats(random, *size, shape[2]), floats(random, shape[2])
    x = floats(random, *shape[:2], 1 if has_one_input else shape[2])
    padded = np.pad(x, [(size[0] // 2,) * 2, (size[1] // 2,) * 2, (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, size, axis=(0, 1))[::stride, ::stride]
    expected = np.maximum((windows * taps.transpose(2, 0, 1)).sum(axis=(3, 4)) + bias, 0)
    layer, half = Depthwise(workers, taps, bias, stride, Activation.RELU), len(expected) // 2
    np.testing.assert_allclose(layer(x, empty(*expected.shape)), expected, atol=1e-5)
    np.testing.assert_allclose(layer(x, empty(*expected[half:].shape), half * stride), expected[half:], atol=1e-5)
    with pytest.raises(ValueError, match="contiguous"):
        layer(x, empty(len(expected), 99, shape[2]))


@pytest.mark.parametrize(("positions", "reach", "size"), [(1, 1, 1), (7, 100, 5), (101, 101, 80), (130, 333, 128)])
def test_relative_attention_adds_each_distances_score(workers, random, positions, reach, size):
    queries, keys, values = floats(random, 3, positions, 2, size)
    (table, scales), shifts = weights_of(random, 2 * reach, 2 * size), floats(random, 2, size)
    queries, by_distance = queries / size**0.5, (table * (scales := scales * size**0.5)[:, None]).reshape(-1, 2, size)
    pairs = by_distance[reach + np.arange(positions) - np.arange(positions)[:, None]]
    weights = np.einsum("qhs,khs->hqk", queries, keys) + np.einsum("qhs,qkhs->hqk", queries + shifts / 9, pairs)
    weights = np.exp(weights - weights.max(2, keepdims=True))
    expected = np.einsum("hqk,khs->qhs", weights / weights.sum(2, keepdims=True), values).reshape(positions, -1)
    projected = np.stack([queries, keys, values], axis=1).reshape(positions, -1).astype(np.float32)
    memory, distances = Memory(workers, 1, 2, size, positions), Distances(workers, Table(table, scales), shifts / 9)
    memory.fill(0, projected)
    arguments = (projected, np.zeros(positions, np.float32), empty(positions, 2 * size), distances)
    assert error(memory.attend(*arguments, reach), expected) < 0.04
    for same_position in (positions - 2, 2 * reach - positions + 1):
        with pytest.raises(ValueError, match="do not fit"):
            memory.attend(*arguments, same_position)


@pytest.mark.parametrize("stride", [1, 2])
def test_overlapping_rows_make_a_convolution(workers, random, stride):
    (weights, scales), x = weights_of(random, 10, 3 * 7), floats(random, 62, 7)
    windows = np.concatenate([x[:-2], x[1:-1], x[2:]], axis=1)[::stride]
    found = Layer(workers, weights, scales)(x, empty(len(windows), 10), stride)
    assert error(found, in_groups(windows) @ weights.T * scales) < 1e-4


@pytest.mark.parametrize(
    ("positions", "heads", "size"), [(1, 1, 1), (7, 3, 5), (64, 2, 64), (101, 2, 80), (450, 1, 64)]
)
def test_attention_is_close_to_float_whatever_the_channels_ranges(workers, random, positions, heads, size):
    queries, keys, values = floats(random, 3, positions, heads, size)
    ranges, bias = np.exp(floats(random, heads, size)), floats(random, positions)
    queries, keys, values = queries / ranges / size**0.5, (keys + 30) * ranges, values + 5
    bias[1::5], keys[..., 0] = -1e4, 1000
    weights = np.einsum("qhs,khs->hqk", queries.astype(float), keys) + bias
    weights = np.exp(weights - weights.max(2, keepdims=True))
    expected = np.einsum("hqk,khs->qhs", weights / weights.sum(2, keepdims=True), values).reshape(positions, -1)
    projected = np.stack([queries, keys, values], axis=1).reshape(positions, -1).astype(np.float32)
    memory = Memory(workers, 1, heads, size, positions)
    memory.fill(0, projected)
    assert error(memory.attend(projected, bias, empty(positions, heads * size)) - 5, expected - 5) < 0.04


@pytest.mark.parametrize(("tokens", "width"), [(20, 5), (1767, 70), (3000, 128)])
def test_the_likely_logits_and_those_asked_for_become_exact(workers, random, tokens, width):
    (weights, scales), hidden = weights_of(random, tokens, width), 5 * floats(random, 31, width)
    weights, scales[:3] = weights // 2 + 60, 3 * scales[:3]  # as in Whisper: a common part, and some long rows
    projection, exact = Projection(workers, Table(weights, scales)), hidden @ weights.T * scales
    screened = projection.screen(hidden)
    assert 0.1 < error(screened, exact) < 0.45
    for state, logits, expected in zip(hidden, screened, exact, strict=True):
        forbidden, allowed = np.split(np.argsort(-expected), [min(5, tokens // 4)])
        logits[forbidden] = -np.inf
        projection.rescore(state, logits, [allowed[-1], forbidden[0]])
        assert np.isneginf(logits[forbidden]).all()
        wanted = [*allowed[expected[allowed] > expected[allowed[0]] - 3], allowed[-1]]
        np.testing.assert_allclose(logits[wanted], expected[wanted], atol=1e-4)
        token, logprob = projection.likeliest(logits)
        assert token == allowed[0]
        assert logprob == pytest.approx(logits[token] - np.logaddexp.reduce(logits.astype(float)), abs=1e-4)


def test_a_clear_winner_leaves_most_of_the_vocabulary_unread(workers, random):
    weights, scales = weights_of(random, 3000, 128)
    projection, hidden = Projection(workers, Table(weights, scales)), weights[7:8] * np.float32(0.03)
    (logits,) = projection.screen(hidden)
    estimates = logits.copy()
    projection.rescore(hidden[0], logits, [])
    assert np.flatnonzero(logits != estimates).tolist() == [7]


def test_sizes_are_checked_before_the_kernels_see_them(workers, random):
    weights, scales = weights_of(random, 6, 8)
    layer, memory, projection = (
        Layer(workers, weights, scales),
        Memory(workers, 1, 2, 4, 5),
        Projection(workers, Table(weights, scales)),
    )
    for call in (
        lambda: layer(empty(2, 9), empty(2, 6)),
        lambda: layer(empty(2, 8), empty(3, 6)),
        lambda: layer(empty(2, 8), empty(2, 5)),
        lambda: layer(empty(2, 16)[:, ::2], empty(2, 6)),
        lambda: layer(np.zeros((2, 8), np.float16), empty(2, 6)),
        lambda: Layer(workers, weights, scales[:5]),
        lambda: Layer(workers, np.zeros((1, 8193), np.int8), scales[:1]),
        lambda: Memory(workers, 1, 2, 4, 4097),
        lambda: memory.fill(0, empty(5, 15)),
        lambda: memory.fill(0, empty(4, 16)),
        lambda: memory.fill(1, empty(5, 16)),
        lambda: memory.attend(empty(5, 24), empty(4), empty(5, 8)),
        lambda: projection.rescore(empty(8), empty(5), []),
        lambda: projection.rescore(empty(8), empty(6), [6]),
        lambda: projection.screen(empty(2, 7)),
        lambda: projection.likeliest(empty(5)),
        lambda: Table(weights, scales[:5]),
    ):
        with pytest.raises((ValueError, IndexError, UnsupportedError)):
            call()


def test_jobs_in_the_background_and_the_caller_do_not_disturb_each_other(workers, random):
    (weights, scales), inputs = weights_of(random, 300, 100), floats(random, 40, 50, 100)
    layer = Layer(workers, weights, scales)

    def product(x):
        return layer(x, workers.buffer("y", len(x), 300)).copy()

    expected = list(map(product, inputs))
    for _ in range(10):
        results = [workers.in_background(lambda x=x: product(x)) for x in inputs]
        for x, result, wanted in zip(inputs, results, expected, strict=True):
            assert np.array_equal(product(x[:3]), wanted[:3])
            assert np.array_equal(result(), wanted)
    with pytest.raises(ValueError, match="cannot make"):
        workers.in_background(lambda: product(empty(2, 99)))()


def test_a_job_that_no_helper_begins_is_done_by_whoever_asks_and_one_that_nobody_wants_is_not_done():
    workers, may_end, done = Workers(library_for("plain"), 2), threading.Event(), []
    blocking = workers.in_background(lambda: may_end.wait(30))
    workers.in_background(lambda: done.append("unwanted"))
    assert workers.in_background(threading.current_thread)() is threading.current_thread()
    may_end.set()
    assert blocking()
    last = threading.Event()
    waiting = workers.in_background(last.set)
    last.wait(1)
    waiting()
    assert not done


def test_threads_change_no_result_and_end_with_their_model(random):
    (weights, scales), x, before = weights_of(random, 300, 100), floats(random, 50, 100), set(threading.enumerate())
    alone, shared = (Layer(Workers(library_for(instruction_sets()[0]), count), weights, scales) for count in (1, 4))
    for rows in [1, 50, 3] * 300:
        assert np.array_equal(shared(x[:rows], empty(rows, 300)), alone(x[:rows], empty(rows, 300)))
    del alone, shared
    gc.collect()
    for helper in set(threading.enumerate()) - before:
        helper.join(30)
        assert not helper.is_alive()
