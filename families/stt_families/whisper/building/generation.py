"""What a checkpoint's generation config makes transformers do. A setting that changes its text is kept or refused."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stt_families.whisper.settings import MAX_BEAMS, SearchDefaults, SpecialTokens
from stt_workflows.plugin import InputError, language_code, read_config, suggest

_FILE = "generation_config.json"
_LIBRARY_MAX_LENGTH = 20  # written by default, and meant for no speech
# Our search has none of these. With each, the values that change nothing.
_UNSUPPORTED: dict[str, tuple[object, ...]] = {
    "do_sample": (False,),
    "repetition_penalty": (1,),
    "no_repeat_ngram_size": (0,),
    "min_length": (0,),
    "min_new_tokens": (0,),
    "num_beam_groups": (1,),
    "guidance_scale": (1,),
    "penalty_alpha": (0,),
    "condition_on_prev_tokens": (False,),
    **dict.fromkeys(("no_speech_threshold", "logprob_threshold", "compression_ratio_threshold"), ()),
    **dict.fromkeys(("bad_words_ids", "force_words_ids", "sequence_bias"), ([], {})),
    **dict.fromkeys(("forced_bos_token_id", "forced_eos_token_id", "exponential_decay_length_penalty"), ()),
}


class Generation:
    def __init__(self, folder: Path, config: Mapping[str, Any]) -> None:
        """Without a file of its own, transformers takes these settings from config.json."""
        own = read_config(folder / _FILE, optional=True)
        self._file = folder / (_FILE if own else "config.json")
        self._own = own or config
        self.merged = {**config, **own}
        forced = self._own.get("forced_decoder_ids") or config.get("forced_decoder_ids") or ()
        is_overruled = self._own.get("task") or self._own.get("language")
        if not all(isinstance(pair, list) and len(pair) == 2 for pair in forced):
            raise self._refusal("forced_decoder_ids", "it should list pairs of a place and a token. Correct it.")
        self._forced = [] if is_overruled else [token for _, token in forced if token is not None]

    def language(self, special: SpecialTokens) -> str | None:
        """Training scripts store it as "hi", "<|hi|>" or "hindi"."""
        named = self._own.get("language")
        if not special.languages or not named:
            return self._forced_name(special.languages)
        name = str(named).lower().strip("<|>")
        code = name if name in special.languages else language_code(name)
        if code not in special.languages:
            raise self._refusal("language", f'the model has no "{named}". {suggest(name, special.languages)}')
        return code

    def search(self, special: SpecialTokens, decoder_positions: int) -> SearchDefaults:
        own = self._own
        for key in ("num_beams", "max_length", "max_new_tokens"):
            if own.get(key) is not None and not (isinstance(own[key], int) and own[key] >= 1):
                raise self._refusal(key, "give a whole number of 1 or more.")
        beams = own.get("num_beams") or 1
        unsupported = _UNSUPPORTED | ({"length_penalty": (1,)} if beams > 1 else {})
        for key, harmless in unsupported.items():
            if own.get(key) is not None and own[key] not in harmless:
                raise self._refusal(key, "a package cannot search that way. Remove the key, in a copy of the model.")
        if beams > MAX_BEAMS:
            raise self._refusal("num_beams", f"give 1 to {MAX_BEAMS}.")
        task = (special.tasks and own.get("task")) or self._forced_name(special.tasks) or "transcribe"
        if task not in (special.tasks or [task]):
            raise self._refusal("task", f'there is no "{task}". {suggest(str(task), special.tasks)}')
        allowed = {special.no_timestamps, *special.languages.values(), *special.tasks.values()}
        if self._forced and special.languages and not allowed.issuperset(self._forced):
            raise self._refusal("forced_decoder_ids", "only a language and a task can be forced. Remove the others.")
        length = own.get("max_length") if own.get("max_length") != _LIBRARY_MAX_LENGTH else None
        limit = own.get("max_new_tokens") or length or decoder_positions
        return SearchDefaults(
            beams=beams,
            task=task,
            max_new_tokens=limit if limit < decoder_positions else None,
            timestamps=own.get("return_timestamps") is True,
        )

    def _forced_name(self, tokens: Mapping[str, int]) -> str | None:
        return next((name for name, token in tokens.items() if token in self._forced), None)

    def _refusal(self, key: str, why: str) -> InputError:
        return InputError(f"{self._file}, at {key}: {why}")
