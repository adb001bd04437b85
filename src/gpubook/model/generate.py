"""The `gpubook generate` command: stream a model's answer, then say how fast it came."""

import sys
import time
from collections.abc import Iterator

import torch

from gpubook import machine

from ._checkpoint import DEFAULT
from ._engine import Engine
from ._load import load
from ._request import checked_prompt
from ._tokenizer import Tokenizer


def generate(
    text: str, name: str | None, max_tokens: int, temperature: float, seed: int | None,
    backend: str | None, raw: bool, int4: bool,
) -> None:  # fmt: skip
    """Write the answer to standard output, and the report to standard error."""
    try:
        model, tokenizer = load(name or DEFAULT), Tokenizer(name or DEFAULT)
        prompt = checked_prompt(model, tokenizer.encode(text) if raw else tokenizer.chat(text))
        # The answer is cut short where the context ends.
        max_length = min(len(prompt) + max_tokens, model.config.context)
        if max_length == len(prompt):
            raise ValueError("The prompt fills the model's whole context. Shorten it.")
        model = model.quantized() if int4 else model
        engine = Engine(model, backend=backend, max_length=max_length)
        tokens = engine.stream(prompt, max_length - len(prompt), temperature=temperature, seed=seed)
        arrivals, started = [], time.perf_counter()

        def timed() -> Iterator[int]:
            for token in tokens:
                arrivals.append(time.perf_counter())
                yield token

        for piece in tokenizer.stream(timed()):
            print(piece, end="", flush=True)
    except torch.OutOfMemoryError:
        raise ValueError(
            "The GPU ran out of memory. Choose a smaller model, or fewer tokens."
        ) from None
    print(flush=True)
    where = machine.describe() if model.embedding.is_cuda else "the CPU"
    print(f"{model.name} on {where}, {engine.backend} backend", file=sys.stderr)
    print(_report(len(prompt), started, arrivals), file=sys.stderr)


def _report(prompt_length: int, started: float, arrivals: list[float]) -> str:
    report = f"{prompt_length} tokens in, {len(arrivals)} out"
    report += f"; the first after {arrivals[0] - started:.2f} s"
    if len(arrivals) > 2:  # the second token waits for the compiler and the CUDA graph's capture
        report += f", then {(len(arrivals) - 2) / (arrivals[-1] - arrivals[1]):,.1f} tokens/s"
    return report
