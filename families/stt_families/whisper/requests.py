"""Checks a request's task and languages against a Whisper's own."""

from dataclasses import replace

from stt_families.whisper.settings import WhisperSettings
from stt_workflows.plugin import InputError, Request, language_code, suggest


def with_task_and_languages(request: Request, settings: WhisperSettings) -> Request:
    """With the model's defaults filled in, and the languages in its own codes."""
    tasks = list(settings.tokens.tasks) or ["transcribe"]
    task = request.task or settings.search.task
    if task not in tasks:
        raise InputError(f'This model has no task "{task}". {suggest(task, tasks)}')
    languages = _languages_of(request, settings)
    if len(languages) == 1:
        return replace(request, task=task, language=languages[0], languages=())
    return replace(request, task=task, language=None, languages=languages)


def _languages_of(request: Request, settings: WhisperSettings) -> tuple[str, ...]:
    """Those that the speech may be in. Empty for any."""
    known = settings.languages
    codes = []
    tags = (request.language,) if request.language else request.languages
    for tag in tags:
        code = tag if tag in known else language_code(tag)  # a fine-tune's own may be any tag
        if code not in known:
            raise InputError(f'This model has no language "{tag}". {suggest(code, known)}')
        codes.append(code)
    if not settings.tokens.languages:
        return ("en",)
    if not codes and settings.language:
        return (settings.language,)
    return tuple(dict.fromkeys(codes))
