"""Clustering, on embeddings that are drawn around known voices."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stt_families.ge2e.encoder import THRESHOLDS
from stt_workflows.speakers.assignment import speakers_of
from stt_workflows.transcript.speakers import MOST_SPEAKERS


def drawn(speakers, seed=0):
    """As in real speech, voices share a direction, and a short phrase is noisier. Each phrase has its duration."""
    generator = np.random.default_rng(seed)
    voices = generator.normal(size=(max(speakers) + 1, 256)) + generator.normal(size=256)
    voices /= np.linalg.norm(voices, axis=1, keepdims=True)
    durations_s = generator.uniform(0.5, 2, len(speakers))
    noise = generator.normal(size=(len(speakers), 256)) * np.sqrt(0.4 / 256 / durations_s)[:, None]
    return (voices[speakers] + noise).astype(np.float32), durations_s


def found_for(speakers, count=None, thresholds=THRESHOLDS):
    numbers = speakers_of(*drawn(speakers), np.ones(len(speakers)), thresholds, count).tolist()
    order = list(dict.fromkeys(numbers))
    return [order.index(number) for number in numbers]


@pytest.mark.parametrize(("count", "phrases"), [(1, 3), (1, 600), (2, 20), (6, 90), (12, 1500)])
def test_the_speakers_are_found_however_long_they_talk(count, phrases):
    speakers = [phrase // 3 % count for phrase in range(phrases)]
    assert found_for(speakers) == speakers
    assert found_for(speakers, count) == speakers


def test_someone_who_joins_a_long_meeting_at_its_end_is_a_new_speaker():
    speakers = [phrase // 5 % 2 for phrase in range(2000)] + [2] * 10
    assert found_for(speakers) == speakers


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_given_number_is_honoured_even_if_it_is_wrong(count):
    assert len(set(found_for([phrase // 4 % 3 for phrase in range(48)], count))) == count


def test_a_greater_separation_finds_fewer_speakers():
    assert set(found_for([0] * 9 + [1] * 9, thresholds=dataclasses.replace(THRESHOLDS, separation=5))) == {0}


def test_a_doubtful_phrase_stays_with_the_speaker_of_its_sentence():
    embeddings, durations_s = drawn([0] * 10 + [1] * 10)
    embeddings[4] = 0.45 * embeddings[:4].mean(axis=0) + 0.55 * embeddings[10:].mean(axis=0)
    durations_s[4] = 0.3
    for cost, neighbour in ((0, 15), (3.3, 3)):
        numbers = speakers_of(embeddings, durations_s, np.full(20, float(cost)), THRESHOLDS, 2)
        assert numbers[4] == numbers[neighbour]


@given(st.integers(1, 60), st.sampled_from([None, 1, 2, 26]), st.sampled_from(["noise", "same", "zero"]))
def test_any_embeddings_give_every_phrase_a_speaker(phrases, count, kind):
    generator = np.random.default_rng(phrases)
    embeddings = {"noise": generator.normal(size=(phrases, 8)), "same": np.ones((phrases, 8))}.get(
        kind, np.zeros((phrases, 8))
    )
    durations_s = generator.uniform(0.16, 5, phrases)
    with np.errstate(all="raise", under="ignore"):
        numbers = speakers_of(embeddings.astype(np.float32), durations_s, np.ones(phrases), THRESHOLDS, count)
    assert len(numbers) == phrases
    assert 0 <= numbers.min() <= numbers.max() < (count or MOST_SPEAKERS)
