"""The results file: reading it, merging a run into it, and replacing it safely."""

import json
from pathlib import Path
from typing import Any

from gpubook.bench._rows import MEMORY, ROWS
from gpubook.files import replace_whole

FORMAT = 1
Results = dict[str, Any]


def empty(device: str, versions: dict[str, str]) -> Results:
    return {"format": FORMAT, "device": device, "versions": versions, "rows": [], MEMORY: []}


def read(path: Path) -> Results:
    """Return a results file's contents, or raise ValueError if it is anything else."""
    try:
        results = json.loads(path.read_text(encoding="utf-8"))
        if results["format"] != FORMAT:
            raise ValueError(f"it has format {results['format']}, and this gpubook knows {FORMAT}")
        known = empty(results["device"], dict(results["versions"]))
        for row in results["rows"]:
            if not (row["name"] and row["case"] and row["peer"] and row["ratio"] > 0):
                raise ValueError(f"the row {row} is incomplete")
    except (ValueError, KeyError, TypeError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(
            f"{path} is not a results file that can be used: {reason}. "
            "Move it away, or name another file."
        ) from None
    return known | results


def comparable(one: Results, other: Results) -> bool:
    """Whether two sets of figures may share a file."""
    return all(one[key] == other[key] for key in ("device", "versions"))


def merged(old: Results, new: Results) -> Results:
    """Return `new`, with those of `old`'s benchmarks that it did not measure if they compare."""
    if not comparable(old, new):
        return new
    measured = {row["name"] for row in new["rows"]}
    rows = [row for row in old["rows"] if row["name"] not in measured] + new["rows"]
    order = {name: place for place, name in enumerate(ROWS)}
    rows.sort(key=lambda row: order.get(row["name"], len(order)))
    return old | {"rows": rows, MEMORY: new[MEMORY] or old[MEMORY]}


def write(path: Path, results: Results) -> None:
    text = json.dumps(results, indent=1, ensure_ascii=False, allow_nan=False)
    replace_whole(path, f"{text}\n".encode())
