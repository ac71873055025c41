"""The options that a model without a search of its own cannot honour."""

from stt_workflows.plugin import InputError, Request


def refuse_search_options(request: Request, model_name: str) -> None:
    is_asked_for = {
        "translation": request.task not in (None, "transcribe"),
        "prompt": bool(request.prompt),
        "beam search": (request.beams or 1) > 1,
        "limit on new tokens": bool(request.max_new_tokens),
    }
    for option, is_asked in is_asked_for.items():
        if is_asked:
            remedy = "Give names and terms as keywords" if option == "prompt" else "Leave that option out"
            raise InputError(f"{model_name} has no {option}. {remedy}, or use a Whisper package.")
