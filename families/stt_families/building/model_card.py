"""What a checkpoint's README.md says of it."""

from pathlib import Path

from stt_workflows.plugin import language_code


def card_languages(folder: Path) -> tuple[str, ...]:
    """Empty where the card names none, or names them in other words than languages' own, such as "multilingual"."""
    from huggingface_hub import metadata_load
    from yaml import YAMLError

    try:
        listed = (metadata_load(folder / "README.md") or {}).get("language") or []
    except (OSError, ValueError, YAMLError):
        return ()
    tags = listed if isinstance(listed, list) else [listed]
    names = ["no" if tag is False else str(tag) for tag in tags]  # YAML reads Norwegian's code as false
    codes = dict.fromkeys(language_code(name) for name in names)
    return tuple(codes) if all(len(code) == 2 for code in codes) else ()
