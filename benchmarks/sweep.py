"""Solves a second of `sr.sweep`, beside the NumPy reference and the tuned NumPy/SciPy peer."""

import time

import jax
import jax.numpy as jnp
import numpy as np

import syncrank_jax as sr
from benchmarks.harness import measure, option_parser, report
from benchmarks.numpy_peers import time_peer
from syncrank_jax.experiments.resources import cores
from syncrank_jax.sync.operators import matmul

# name: (sizes, noise, trials a cell for JAX, for the tuned peer and for the reference)
GRIDS = {
    "figure 2": ([100, 200, 300, 400, 500], {"snr_db": np.linspace(-35, 5, 48)}, 200, 8, 1),
    "other sizes": ([137, 333, 650], {"snr_db": np.linspace(-38, 0, 37)}, 150, 6, 1),
    "c0 grid": ([250, 450], {"c0": np.geomspace(0.05, 5, 64)}, 150, 6, 1),
    "five levels": ([300], {"c0": [0.1, 0.3, 0.9, 2.7, 8.1]}, 400, 100, 10),
    "one cell, n = 100": ([100], {"snr_db": [-10]}, 10_000, 2000, 500),
    "one cell, n = 500": ([500], {"snr_db": [-10]}, 1000, 300, 16),
    "one cell, n = 500, heavy noise": ([500], {"snr_db": [-30]}, 400, 200, 16),
}
QUICK_GRIDS = {"quick": ([30], {"snr_db": [-20, 0]}, 50, 10, 10)}


def timed_sweep(sizes, trials, **options):
    """The table, the seconds that compilation took, and those that the trials took."""
    started = time.perf_counter()
    is_cpu = jax.default_backend() == "cpu"  # elsewhere the batch size follows the trial count
    sr.sweep(sizes, trials=1 if is_cpu else trials, progress=False, **options | {"out": None})
    compiled = time.perf_counter()
    table = sr.sweep(sizes, trials=trials, progress=False, **options)
    seconds = time.perf_counter() - compiled
    return table, compiled - started - (0 if is_cpu else seconds), seconds


def product_rate():
    """This device's float32 operations a second in a large matrix product."""
    square = jnp.ones((2048, 2048), jnp.float32)
    multiply = jax.jit(matmul)
    return 2 * 2048**3 / measure(lambda: multiply(square, square)).steady


def compare(name, sizes, noise, trials, tuned_trials, reference_trials, peak, repeats):
    trials *= 1 if jax.default_backend() == "cpu" else 10
    table, compile_seconds, _ = timed_sweep(sizes, trials, **noise)
    sigmas = [table.sigma[table.n == n] for n in sizes]
    rounds = []
    for _ in range(repeats):  # in turn, so that a busy spell of the machine cannot favour a side
        seconds = timed_sweep(sizes, trials, **noise)[2]
        tuned = time_peer("tuned", sizes, sigmas, tuned_trials, cores())
        reference = time_peer("reference", sizes, sigmas, reference_trials, cores())
        rounds.append([len(table) * trials / seconds, tuned["rate"], reference["rate"]])
    rate, tuned["rate"], reference["rate"] = np.median(rounds, axis=0)
    # What the solvers' products would cost as plain complex ones, before any are shared or saved.
    products = table.iterations_mean + table.eigenvector_iterations_mean + 2
    return {
        "grid": name,
        "compile_s": compile_seconds,
        "solves_per_s": rate,
        "reference_per_s": reference["rate"],
        "tuned_per_s": tuned["rate"],
        "times_reference": rate / reference["rate"],
        "ratio": rate / tuned["rate"],
        "product_share": (8 * table.n**2 * products).mean() * rate / peak,
        "tau": table.tau_mean.mean(),
        "tau_tuned": tuned["tau"],
        "tau_reference": reference["tau"],
    }


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--grid", nargs="+", choices=list(GRIDS), default=list(GRIDS))
    parser.add_argument("--repeats", type=int, default=3, help="each rate is the median of these")
    options = parser.parse_args()
    grids = QUICK_GRIDS if options.quick else {name: GRIDS[name] for name in options.grid}
    peak = product_rate()
    print(f"A large float32 product runs at {peak / 1e9:,.0f} GFLOP/s.")
    repeats = 1 if options.quick else options.repeats
    rows = [compare(name, *grid, peak, repeats) for name, grid in grids.items()]
    report("sweep", rows, options.out)


if __name__ == "__main__":
    main()
