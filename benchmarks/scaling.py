"""How a sweep's time and memory grow with n, with the batch size and with the devices."""

import tempfile
import time
from unittest import mock

import jax
import numpy as np
import psutil

from benchmarks.harness import measure, option_parser, report
from benchmarks.numpy_peers import time_peer
from benchmarks.sweep import timed_sweep
from syncrank_jax.experiments.folder import Folder
from syncrank_jax.experiments.resources import cores
from syncrank_jax.experiments.runner import Runner, seed_key
from syncrank_jax.experiments.spiked_sweep import SpikedSweep
from syncrank_jax.plots.style import figure, log_axis
from syncrank_jax.sync.compiler import LARGEST_N_FOR_PLAIN_SUMS

LEVEL = 0.2  # sigma / sqrt(n), where n varies
LARGEST = {"stored": 10_000, "lazy": 10**6, "tuned": 2000, "reference": 500}


def time_batches(n, sigmas, noise="stored", seconds=1.0, workers=None, **options):
    """Solves a second, seconds of compilation and peak memory, on the sweep's own programs."""
    started = time.perf_counter()
    batches = SpikedSweep(noise=noise).batches(n, list(sigmas))
    options["plain_sums"] = n <= LARGEST_N_FOR_PLAIN_SUMS
    runners = [
        Runner(b.trial, seed_key(0), b.args, 1024, bytes_per_trial=b.bytes, **options)
        for b in batches
    ]
    compile_seconds = time.perf_counter() - started
    for runner in runners:
        runner.workers = workers or runner.workers

    def run(trials):
        return [list(runner.stream(range(trials))) for runner in runners]

    trials = runners[0].workers * runners[0].lanes
    elapsed = measure(lambda: run(trials), seconds=0).steady
    while elapsed < seconds / 2:
        trials *= round(seconds / elapsed)
        started = time.perf_counter()
        run(trials)
        elapsed = time.perf_counter() - started
    return {
        "solves_per_s": trials * len(sigmas) / elapsed,
        "compile_s": compile_seconds,
        "peak_mb": max(runner.program.bytes * runner.workers for runner in runners) / 1e6,
    }


def sizes(quick):
    for n in [30] if quick else [100, 500, 2000, 10_000, 100_000, 10**6]:
        sigma = LEVEL * n**0.5
        rows = {}
        for method in (method for method, largest in LARGEST.items() if n <= largest):
            if method in ("stored", "lazy"):
                row = time_batches(n, [sigma], method, 0.01 if quick else 1.0)
            else:
                trials = cores() * (1 if quick else min(max(2 * 10**7 // n**2, 5), 200))
                trials = max(trials // 10, cores()) if method == "reference" else trials
                row = {"solves_per_s": time_peer(method, [n], [[sigma]], trials, cores())["rate"]}
            rows[method] = {"method": method, "n": n, **row}
        if "tuned" in rows:
            chosen = rows[SpikedSweep().cell(n, "sigma", sigma).columns["noise"]]
            chosen["ratio"] = chosen["solves_per_s"] / rows["tuned"]["solves_per_s"]
        yield from rows.values()


def _levels(n, count):
    """Levels of about one difficulty, so that only their number matters."""
    return np.linspace(0.5, 0.55, count) * n**0.5


def batch_sizes(quick):
    n = 30 if quick else 300
    for count in [1] if quick else [1, 8, 48, 128]:
        yield {"method": "levels on one draw", "size": count, **time_batches(n, _levels(n, count))}
    many = [1, 4] if jax.default_backend() == "cpu" else [16, 128, 1024]
    for lanes in many[:1] if quick else many:
        row = time_batches(n, _levels(n, 1 if quick else 8), lanes=lanes)
        yield {"method": "trials in one vmap", "size": lanes, **row}


def devices(quick):
    n, count = (30, 1) if quick else (300, 48)
    on_cpu = jax.default_backend() == "cpu"
    most = cores() if on_cpu else jax.local_device_count()
    for used in sorted({min(2**k, most) for k in range(most.bit_length() + 1)}):
        where = {"workers": used} if on_cpu else {"devices": jax.local_devices()[:used]}
        row = time_batches(n, _levels(n, count), **where)
        yield {"method": "CPU workers" if on_cpu else "devices", "count": used, **row}


def storage(quick):
    return [stored(4, 10_000)] if quick else [stored(n, 10**7) for n in (4, 12)]


def stored(n, trials):
    """Many small trials into a folder: the seconds inside its writer, and the process's memory."""
    spent, peak = [], [0]

    def clocked(method):
        def call(*arguments):
            started = time.perf_counter()
            method(*arguments)
            spent.append(time.perf_counter() - started)
            peak[0] = max(peak[0], psutil.Process().memory_info().rss)

        return call

    writers = {name: clocked(getattr(Folder, name)) for name in ("open", "add", "write_summary")}
    with tempfile.TemporaryDirectory() as folder, mock.patch.multiple(Folder, **writers):
        _, _, seconds = timed_sweep(n, trials, sigma=0.01, out=folder)
    times = {"seconds": seconds, "unstored_s": timed_sweep(n, trials, sigma=0.01)[2]}
    return {"n": n, "trials": trials, **times, "storing_s": sum(spent), "rss_mb": peak[0] / 1e6}


PARTS = {"n": sizes, "batch": batch_sizes, "devices": devices, "storage": storage}
PANELS = [
    ("n", "n", "solves_per_s", "number of items n"),
    ("n", "n", "peak_mb", "number of items n"),
    ("batch", "size", "solves_per_s", "batch size"),
    ("devices", "count", "solves_per_s", "workers or devices"),
]


def draw(tables, path):
    with figure(path, 9, 6.5) as drawing:
        for axes, (part, x, y, label) in zip(drawing.subplots(2, 2).flat, PANELS, strict=True):
            if part not in tables:
                axes.remove()
                continue
            for method, curve in tables[part].dropna(subset=y).groupby("method", sort=False):
                axes.plot(curve[x], curve[y], label=method)
            axes.set(
                xlabel=label, ylabel="solves a second" if y != "peak_mb" else "peak memory (MB)"
            )
            if part == "devices":
                axes.set(xticks=tables[part][x], ylim=(0, 1.1 * tables[part][y].max()))
            else:
                log_axis(axes.xaxis)
                log_axis(axes.yaxis)
            axes.legend()


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--part", nargs="+", choices=list(PARTS), default=list(PARTS))
    options = parser.parse_args()
    tables = {
        part: report(f"scaling_{part}", list(PARTS[part](options.quick)), options.out)
        for part in options.part
    }
    draw(tables, options.out / "scaling.png")


if __name__ == "__main__":
    main()
