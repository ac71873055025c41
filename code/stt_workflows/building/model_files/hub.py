"""Downloads from the Hugging Face Hub into its own cache."""

from http import HTTPStatus
from pathlib import Path
from typing import Any

from stt_workflows.errors import InputError, WorkError, one_line
from stt_workflows.progress import TerminalBar


class NotServedError(InputError):
    status = 0
    """Of the Hub's answer; 0 if it gave none."""


def download_matching(name: str, revision: str | None, patterns: list[str], subfolder: str) -> Path:
    """The repository's folder, whose name is the commit."""
    from huggingface_hub import errors, snapshot_download

    try:
        start = f"{Path(subfolder).as_posix()}/" if subfolder else ""
        options: dict[str, Any] = {"allow_patterns": [start + each for each in patterns], "tqdm_class": TerminalBar}
        return Path(snapshot_download(name, revision=revision, ignore_patterns=[f"{start}*/*"], **options))
    except (errors.HFValidationError, errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
        status = _status_of(error)
        if status >= 500 or status == 429:
            raise WorkError(f"The Hugging Face Hub failed to serve {name}: {one_line(error)}") from None
        refusal = NotServedError(
            f'"{name}" is neither a folder here nor a model that the Hugging Face Hub will serve. Check the '
            "spelling (as in openai/whisper-base) and the network; for a private model, set HF_TOKEN."
        )
        refusal.status = HTTPStatus.BAD_REQUEST if isinstance(error, errors.HFValidationError) else status
        raise refusal from None


def download_file(name: str, commit: str, file: str, subfolder: str) -> bool:
    """Whether there is one. A snapshot would hide a failure to list the commit, and give what is cached."""
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(name, (Path(subfolder) / file).as_posix(), revision=commit)
    except OSError as error:
        if _status_of(error) != HTTPStatus.NOT_FOUND:
            raise WorkError(
                f"{name}: {file} could not be downloaded. Check the network, the free disk space and, for a gated "
                f"model, HF_TOKEN; then run again. {one_line(error)}"
            ) from None
        return False
    return True


def size_on_hub(name: str, commit: str, file: str, subfolder: str) -> int:
    """In bytes. It is 0 for a file that the Hub does not serve; the download then says why."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    try:
        return get_hf_file_metadata(hf_hub_url(name, file, subfolder=subfolder, revision=commit)).size or 0
    except Exception:  # the Hub's client passes on its HTTP library's errors, which have no base of ours
        return 0


def _status_of(error: Exception) -> int:
    answer = getattr(error, "response", None)
    return getattr(getattr(error.__cause__, "response", None) if answer is None else answer, "status_code", 0)
