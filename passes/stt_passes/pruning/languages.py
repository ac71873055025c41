"""Finds the language of recordings that state none, since a pruned model knows only those that it was fitted on."""

from collections import Counter
from dataclasses import replace
from itertools import islice

from stt_workflows.plugin import Dataset, InputError, Recogniser, Recording, track, written_language

_MOST_SAMPLED = 24  # recordings
_CHUNKS_HEARD = 2  # of each
_MAIN_SHARE = 0.85  # of the recordings whose language can be told: a short clip is now and then misjudged


def with_languages(data: Dataset, recogniser: Recogniser, warnings: list[str]) -> list[Recording]:
    """Each recording once, with its language. Those that state none must have one and the same."""
    recordings = data.distinct_recordings
    unlabelled = [recording for recording in recordings if not recording.language]
    if not unlabelled:
        return recordings
    sample = unlabelled[:: -(-len(unlabelled) // _MOST_SAMPLED)]
    heard = [_language_of(recording, recogniser) for recording in track(sample, "Finding the language", "file")]
    counts = Counter(filter(None, heard))
    main = max(counts, key=counts.__getitem__, default=None)
    if main is None or counts[main] < _MAIN_SHARE * counts.total():
        found = f"seem to be in {' and '.join(sorted(counts))}" if counts else "are in no language that can be told"
        raise InputError(
            f'the recordings of "{data.name}" {found}. A pruned model knows only the languages that it was fitted on, '
            "so give each recording's language in a manifest, or the data set's as its `language`."
        )
    warnings.append(f'The calibration speech that states no language was heard to be "{main}".')
    return [recording if recording.language else replace(recording, language=main) for recording in recordings]


def _language_of(recording: Recording, recogniser: Recogniser) -> str | None:
    opening = [chunk.samples for chunk in islice(recogniser.chunks(recording.blocks()), _CHUNKS_HEARD)]
    transcript = recogniser.stream_samples(opening).finish()
    if not transcript.text:
        return None
    return transcript.language or written_language(transcript.text)
