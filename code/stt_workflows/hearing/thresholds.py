"""Every number that decides whether speech is heard again, or its text doubted or dropped.

A family adjusts one with `dataclasses.replace`. A confidence is the geometric mean of tokens' probabilities. Unless a
comment names another source, a value was chosen on the recordings of benchmarks/hard_speech.py.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Thresholds:
    # Retries.
    most_cuts: int = 2
    """How often the same audio may be cut smaller and heard again."""
    shortest_to_halve_s: float = 3.0
    """A piece that loops is cut in two, unless it is shorter than this."""
    shortest_half_share: float = 0.3
    """The cut falls in the best pause that leaves each half this share of the piece."""
    least_length_kept: float = 0.6
    """A careful search's text replaces the first if it has this share of its length. A beam search may end early."""
    doubtful_confidence: float = 0.5
    """Less sure text gives way to a careful search's, however short. From a short gap, it goes into a notice."""
    low_confidence: float = 0.27
    """Text below this is flagged "low_confidence"."""

    # Gaps: speech between two words that no word accounts for.
    stretch_pause_s: float = 0.3
    """A pause of this length ends a stretch of speech. Those inside a word or phrase are shorter."""
    shortest_stretch_s: float = 0.1
    """A shorter one is a blip of the detector's."""
    gap_speech_s: float = 0.8
    """So much speech without a word is heard again, even in the middle of a sentence."""
    lone_gap_speech_s: float = 0.3
    """Less is enough if it is clear, and stands alone between pauses, as a "Yes" does."""
    lone_word_confidence: float = 0.75
    """Such a word must reach this. A model that is given only an "mm-hmm" guesses at "Okay" or "All right"."""
    long_gap_speech_s: float = 2.0
    """A shorter gap may be a cough or a laugh, so its text must reach `doubtful_confidence`."""
    number_reach_s: float = 1.0
    """A word with digits also accounts for this much speech on each side: "$134" takes long to say."""
    number_pause_s: float = 0.1
    """It accounts for none beyond a pause of this length."""
    word_edge_error_s: float = 0.2
    """A word's edge is only roughly known, so the cut between it and a gap may move this far into it."""
    gap_pad_s: float = 0.4
    """The most silence that a gap is heard with, on each side."""
    wordless_lead_s: float = 0.2
    """In place of that, the silence before the speech of a piece that gave no word at all."""
    shortest_passed_over_s: float = 1.0
    """So much doubtful speech without a word gets the notice "not_speech"."""
    noise_below_speech_db: float = 20.0
    """Clear speech that gives no text at all is heard again over so much weaker a noise."""
    sparse_bytes_per_s: float = 7.0
    """Without word times, less UTF-8 than this for a second of speech means a gap. English has about 15."""
    shortest_sparse_s: float = 8.0
    """In a shorter piece, the rate of speech varies too much to judge by."""

    # Loops: text that goes round in circles.
    loop_compression_ratio: float = 2.4
    """From the Whisper paper, section 4.5."""
    fastest_words_per_s: float = 8.0
    """Beyond any speaker, over a second or more."""
    least_looped_words: int = 4
    """Fewer repeated words than this are a stutter, however they are timed."""
    longest_looped_phrase: int = 40
    """In words."""
    pause_counted_as_speech_s: float = 0.3
    """A transducer gives a word less time than it takes, so this much of the pause after a repeat counts too."""

    # Hallucinations: text over sound that is not speech.
    trusted_confidence: float = 0.75
    """Surer text is never taken for a hallucination, or doubted for its language."""
    confidence_of_a_loop: float = 0.45
    """A loop is always sure of itself, so this stands in for its own confidence."""
    clear_speech_probability: float = 0.9
    """The detector's probability for speech that is clear. A breath or a knock seldom reaches it."""
    word_speech_s: float = 0.12
    """The least clear speech that a word has."""
    least_clear_share: float = 0.1
    """The least share of a piece's speech that is clear, if someone really speaks."""
    even_level_db: float = 15.0
    """One voice falls further than this between words. A crowd falls by 7 to 14 dB."""
    one_voice_level_db: float = 20.0
    """A level that falls this far between words shows one voice in the foreground."""
    one_voice_speech_s: float = 0.5
    """Text over this much clear speech from one voice is always kept."""
    no_speech_probability: float = 0.25
    """From a model that tells it. Whisper gives speech under babble as loud as itself up to this."""

    # Echoes: text that repeats the prompt, or what was said before.
    echoed_prompt_words: int = 3
    """Text that shares so many words in a row with the prompt is heard again without it."""
    echoed_prompt_share: float = 0.5
    """So is text that has this share of its words from the prompt."""
    echoed_context_tokens: int = 4
    """A caption that shares so many tokens in a row with its context is heard again alone."""
    same_speech_likeness: float = 0.7
    """Two texts that share this much of their letters differ only in spelling."""

    # Languages, for a model that scores them.
    sure_language_probability: float = 0.8
    """Below this, a short recording is also heard in the next likeliest language."""
    language_weight: float = 0.25
    """In the choice between the two texts, the power to which a language's probability counts beside confidence."""

    # Languages, for a model that cannot be told one.
    checks_written_language: bool = True
    """False for a model whose text is in no language's spelling."""
    drifted_confidence: float = 0.7
    """A less sure sentence may have been heard in its neighbour's language."""
    unknown_language_confidence: float = 0.6
    """Less sure text with the common words of no language is flagged "unknown_language"."""
    shortest_to_judge_language_s: float = 1.2
    """A shorter sentence says too little about its language."""
    least_time_in_words_s: float = 0.6
    """So do a few words that lie far apart."""

    # Hard speech. Whisper's HardSpeechDecoding pass sets these.
    careful_confidence: float = 0.0
    """Text below this is heard again with the model's careful search."""
    careful_confidence_in_conversation: float = 0.0
    """The same while people take turns, and for live captions."""
    hard_recording_confidence: float | None = None
    """While a recording's text is below this, its chunks are joined, and heard carefully at once."""
    longest_joined_s: float | None = None
    """The longest that joined chunks may be. By default, the model's window."""

    # Live captions.
    context_s: float = 4.0
    """An utterance is heard after those before it, up to this length in all."""
    context_in_conversation_s: float = 4.0
    """The same for a final caption, while people take short turns."""
    last_word_probability: float = 0.6
    """A provisional caption leaves out a less likely last word, since the audio breaks off in it."""
