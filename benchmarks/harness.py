"""What every benchmark shares: its options, its clock and its report."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import pandas as pd

from syncrank_jax.experiments.resources import describe_machine


class Timing(NamedTuple):
    first: float  # seconds for the first call, compilation included
    steady: float  # the median of the later calls
    result: Any

    @property
    def compile(self) -> float:
        return max(self.first - self.steady, 0.0)


def option_parser(description: str | None) -> argparse.ArgumentParser:
    """The options that every benchmark takes. Add your own before parsing."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, default=Path("results/benchmarks"))
    parser.add_argument("--quick", action="store_true", help="tiny sizes: a check that it runs")
    return parser


def measure(function: Callable[[], Any], seconds: float = 0.5, least: int = 1) -> Timing:
    """Time one call, then at least `least` more and until `seconds` have passed."""
    times: list[float] = []
    while len(times) <= least or sum(times[1:]) < seconds:
        started = time.perf_counter()
        result = jax.block_until_ready(function())
        times.append(time.perf_counter() - started)
    return Timing(times[0], statistics.median(times[1:]), result)


def report(name: str, rows: list[dict[str, Any]], out: Path) -> pd.DataFrame:
    """Print a table, and write it to `out` as NAME.json, with the machine that measured it."""
    table = pd.DataFrame(rows)
    print(f"\n{name}\n{table.to_string(index=False, float_format='{:.4g}'.format)}", flush=True)
    out.mkdir(parents=True, exist_ok=True)
    record = {"machine": describe_machine(), "rows": json.loads(table.to_json(orient="records"))}
    (out / f"{name}.json").write_text(json.dumps(record, indent=1) + "\n")
    return table
