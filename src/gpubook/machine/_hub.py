"""Whether a model's weights are on this computer, or could be fetched from the Hugging Face Hub."""

import os
from functools import cache
from importlib.util import find_spec

from gpubook.machine._versions import require_recent

_SECONDS = 10


def is_cached(model: str) -> bool:
    if not _has_library():
        return False
    from huggingface_hub import try_to_load_from_cache

    files = ("config.json", "model.safetensors", "tokenizer.json")
    return all(isinstance(try_to_load_from_cache(model, file), str) for file in files)


def why_no_download(what: str) -> str | None:
    """`what`, with the reason why it cannot be had; or None if it can."""
    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        return f"{what} (HF_HUB_OFFLINE is set)"
    if not _has_library():
        return f"{what} (huggingface_hub is not installed)"
    return None if _answers() else f"{what} (the Hugging Face Hub cannot be reached)"


def _has_library() -> bool:
    require_recent("huggingface_hub")
    return find_spec("huggingface_hub") is not None


@cache
def _answers() -> bool:
    """Any answer will do: a mirror need not serve the front page."""
    from huggingface_hub import constants, get_session

    try:
        get_session().head(constants.ENDPOINT, timeout=_SECONDS)
    except Exception:  # the kinds of error belong to whichever HTTP library the Hub's client uses
        return False
    return True
