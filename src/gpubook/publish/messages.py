"""How the builder speaks: progress, warnings, and the error that needs no traceback."""

import sys


class BookError(Exception):
    """An expected failure, whose message names the cause and the cure."""


def say(text: str) -> None:
    print(text, flush=True)


def warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr, flush=True)


def complain(error: BookError | str) -> None:
    print(f"error: {error}", file=sys.stderr, flush=True)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def check_format(found: object, known: int, what: str) -> None:
    """Refuse a stored format that this version cannot read."""
    if not isinstance(found, int):
        raise BookError(f"{what} is damaged: it has no format number.")
    if found > known:
        raise BookError(
            f"{what} has format {found}, from a newer gpubook; this one reads up to {known}. "
            "Update gpubook."
        )
