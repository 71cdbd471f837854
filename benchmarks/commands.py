"""Seconds for each command from the shell: with nothing compiled, and then with JAX's cache.

A peer is a whole process too, with its own imports, and `ratio` is its time over the cached one.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.harness import measure, option_parser, report
from benchmarks.numpy_peers import time_peer
from benchmarks.ranking import random_games
from syncrank_jax.experiments.resources import cores

LEAST_SQUARES = """
import sys, numpy as np, pandas as pd
from benchmarks.ranking_peers import scipy_lsqr
games = pd.read_csv(sys.argv[1])
codes, names = pd.factorize(pd.concat([games.item_a, games.item_b]))
scores = scipy_lsqr(*np.split(codes, 2), games.margin.to_numpy(), len(names))
print(pd.Series(scores, names).sort_values(ascending=False).to_string())
"""
IIR = """
import sys
from benchmarks import active_peers as peers
n, trials, threads = map(int, sys.argv[1:])
ranker, *settings = peers.PEERS["iir"]
print(peers.comparisons(ranker, settings, peers.shuffled_mnl(n, trials), 0.01, threads).mean())
"""


def python(*arguments, environment=None):
    command = [sys.executable, *map(str, arguments)]
    root = Path(__file__).parent.parent
    subprocess.run(command, env=environment, cwd=root, stdout=subprocess.DEVNULL, check=True)


def script_seconds(*arguments):
    return measure(partial(python, "-c", *arguments), seconds=0).steady


def tuned_sweep_seconds(n, levels, trials):
    """Its start-up as measured, and its trials from the rate of the first few."""
    sigmas, few = 10 ** (-np.linspace(-33, 3, levels) / 20), min(trials, 30)
    started = time.perf_counter()
    rate = time_peer("tuned", [n], [sigmas], few, cores())["rate"]
    return time.perf_counter() - started + levels * (trials - few) / rate


def cases(folder):
    """Each command, with a function that times its peer if it has one."""
    yield "--help", None
    for n, levels, trials in ((70, 11, 30), (430, 37, 1000)):
        command = f"sweep --n {n} --snr-db=-33:3:{levels} --trials {trials} --no-progress"
        yield command, partial(tuned_sweep_seconds, n, levels, trials)
    yield "sweep --n 100 --c0 0.5:1.5:5 --trials 100 --certify --no-progress", None
    yield "sweep --n 1000000 --c0 0.3 --trials 4 --no-progress", None
    for name, size in {"season": (20, 380), "million": (10_000, 1_000_000)}.items():
        games = random_games(*size)[0].round()
        games[["item_a", "item_b"]] = "team " + games[["item_a", "item_b"]].astype(str)
        games.to_csv(path := folder / f"{name}.csv", index=False)
        yield f"rank FOLDER/{name}.csv", partial(script_seconds, LEAST_SQUARES, path)
    yield "compare FOLDER/season.csv", None
    for n, trials in ((13, 100), (130, 1000)):
        peer = find_spec("numba") and partial(script_seconds, IIR, n, trials, cores())
        yield f"active simulate --algorithm iir --instance mnl --n {n} --trials {trials}", peer
    yield "active simulate --n 50 --trials 1000", None


def time_command(command, peer, folder):
    words = [word.replace("FOLDER", str(folder)) for word in command.split()]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"XDG_CACHE_HOME": cache, "JAX_COMPILATION_CACHE_DIR": cache}
        timing = measure(partial(python, "-m", "syncrank_jax", *words, environment=environment), 2)
    row = {"command": command, "cold_s": timing.first, "cached_s": timing.steady}
    return row | ({"peer_s": (seconds := peer()), "ratio": seconds / timing.steady} if peer else {})


def main():
    options = option_parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as name:
        chosen = [("--help", None)] if options.quick else cases(Path(name))
        report("commands", [time_command(*case, name) for case in chosen], options.out)


if __name__ == "__main__":
    main()
