"""Errors on the spoken terms of a list of 300, and on all other words, with and without that list."""

import collections
import logging
import time
from pathlib import Path

import jiwer
import numpy as np
import transformers

import stt_workflows
from hard_speech import as_cases, rows_of
from material import HALVES, parser_for
from stt_workflows.building.evaluation.spelling.normalisers import normaliser_for

TERMS, MOST_SPOKEN = 300, 100
split = normaliser_for("en", "", "leaderboard").split


def terms_for(cases, speech):
    """Rare words, chosen without regard to errors: those that Whisper spells in three tokens or more.

    Words that are not spoken fill the list, also of two tokens, which are more easily written by mistake.
    """
    tokenizer = transformers.WhisperTokenizerFast.from_pretrained("openai/whisper-base")
    random = np.random.default_rng(0)

    def rare(texts, tokens):
        words = {word for text in texts for word in split(text) if word.isalpha() and word in text.lower().split()}
        return {word for word in words if len(tokenizer.tokenize(f" {word}")) >= tokens}

    folders = ("librispeech-dev", "librispeech-calibration", "commonvoice-en", "longform", "wild")
    references = [case.reference for case in cases]
    unspoken = rare((row["text"] for name in folders for row in rows_of(speech / name)), 2) - rare(references, 1)
    spoken = random.permutation(sorted(rare(references, 3)))[:MOST_SPOKEN].tolist()
    return spoken + random.permutation(sorted(unspoken))[: TERMS - len(spoken)].tolist()


def counted(cases, texts, terms):
    """An inserted or substituted word counts with the others, unless a term was spoken there."""
    counts, terms = collections.Counter(), set(terms)
    for case, text in zip(cases, texts, strict=True):
        expected, found = split(case.reference), split(text)
        counts.update("terms" if word in terms else "others" for word in expected)
        counts["false"] += sum(word in terms and word not in expected for word in found)
        for part in jiwer.process_words(" ".join(expected), " ".join(found)).alignments[0]:
            if part.type == "insert":
                counts["wrong others"] += part.hyp_end_idx - part.hyp_start_idx
            elif part.type != "equal":
                wrong = expected[part.ref_start_idx : part.ref_end_idx]
                counts.update("wrong terms" if word in terms else "wrong others" for word in wrong)
    return (
        f"{counts['wrong terms']} errors on {counts['terms']} terms; WER of the other {counts['others']} words "
        f"{counts['wrong others'] / counts['others']:.2%}; {counts['false']} terms written where not spoken"
    )


def main():
    parser = parser_for(__doc__)
    parser.add_argument("package", type=Path)
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--speech", default="librispeech-dev", help="a folder in speech/")
    arguments = parser.parse_args()
    logging.getLogger("stt_workflows").setLevel(logging.ERROR)
    speech = arguments.bench_dir / "speech"
    cases = as_cases(rows_of(speech / arguments.speech)[HALVES[arguments.half]], arguments.speech)
    terms, model = terms_for(cases, speech), stt_workflows.load(arguments.package, threads=arguments.threads)
    for keywords in ([], [term.title() for term in terms]):
        started = time.perf_counter()
        texts = [model.transcribe(case.samples, language="en", keywords=keywords).text for case in cases]
        print(
            f"{len(keywords)} keywords: {counted(cases, texts, terms)}; {time.perf_counter() - started:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
