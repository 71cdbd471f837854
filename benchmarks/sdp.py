"""`solve_sdp` against pymanopt and SCS, to a certified gap of 1e-4.

Each side gets its own kind of array. A peer counts at its best, on all cores or on one, and is left
out where it is not installed.
"""

import statistics
import time
from importlib.util import find_spec

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

import syncrank_jax as sr
from benchmarks.harness import measure, option_parser, report
from benchmarks.sdp_peers import solve_with_pymanopt, solve_with_scs

GAP = 1e-4
PARTS = ("dense", "sparse", "batched", "scs")
NOISE = (0.2, 0.6, 1.5)  # sigma / sqrt(n): tight, not tight, and past the eigenvector's transition
_SECONDS = 0.1
_REST = 0.1  # BLAS threads spin this long after a call, and would slow the other side


def spiked(n, noise, seed=0):
    return sr.spiked_model(jax.random.key(seed), n, noise * n**0.5).matrix


def max_cut(n, graph):
    """A quarter of the Laplacian of a random graph, or of a torus with weights of either sign."""
    random, nodes = np.random.default_rng(0), np.arange(n)
    if graph == "torus":
        first, second = np.tile(nodes, 2), np.concatenate([nodes + 1, nodes + 20]) % n
        weights = random.choice([-1.0, 1.0], 2 * n)
    else:
        first, second = random.integers(n, size=(2, 5 * n))
        weights = 1.0 * (first != second)
    edges = sparse.coo_array((weights, (first, second)), shape=(n, n))
    edges = edges + edges.T
    return sparse.csr_array(sparse.diags_array(edges.sum(axis=0)) - edges) / 4


def compare(ours, package, peer, threads=(None, 1)):
    """Time both sides, and check that they agree."""
    timing = measure(ours, _SECONDS, least=2)
    if not np.all(timing.result.certified):
        raise RuntimeError("solve_sdp did not certify its answer.")
    row = {
        "tight": float(np.mean(timing.result.tight)),
        "compile_s": timing.compile,
        "ours_ms": 1e3 * timing.steady,
    }
    if find_spec(package) is None:
        return row
    best = np.inf
    for count in threads:
        with threadpool_limits(count, "blas"):
            theirs = measure(peer, _SECONDS)
        best = min(best, theirs.first, theirs.steady)
    time.sleep(_REST)
    values = np.array([answer.objective for answer in theirs.result])
    difference = np.max(np.abs(values / np.asarray(timing.result.objective) - 1))
    if package == "pymanopt" and not all(answer.certified for answer in theirs.result):
        raise RuntimeError("pymanopt did not certify its answer.")
    return row | {"peer_ms": 1e3 * best, "ratio": best / timing.steady, "difference": difference}


def single(matrix, package="pymanopt", solve=solve_with_pymanopt, threads=(None, 1)):
    double = matrix if sparse.issparse(matrix) else np.asarray(matrix, np.complex128)
    return compare(
        lambda: sr.solve_sdp(matrix, GAP), package, lambda: [solve(double, GAP)], threads
    )


def batched(n, noise, count):
    matrices = jnp.stack([spiked(n, noise, seed) for seed in range(count)])
    doubles = np.asarray(matrices, np.complex128)
    solve = jax.jit(jax.vmap(sr.solve_sdp))
    return compare(
        lambda: solve(matrices), "pymanopt", lambda: [solve_with_pymanopt(C, GAP) for C in doubles]
    )


def cases(part, sizes):
    if part == "dense":
        for n in sizes or (50, 100, 200, 500, 1000, 2000):
            # At the largest size, one thread is never the faster.
            threads = (None, 1) if n <= 1000 else (None,)
            for noise in NOISE:
                yield {"n": n, "noise": noise} | single(spiked(n, noise), threads=threads)
    if part == "sparse":
        for n in sizes or (100, 500, 2000):
            for graph in ("random", "torus"):
                yield {"n": n, "graph": graph} | single(max_cut(n, graph))
    if part == "batched":
        for n in sizes or (50, 200):
            count = max(3200 // max(n, 50), 2)
            for noise in NOISE[:2]:
                yield {"n": n, "noise": noise, "count": count} | batched(n, noise, count)
    if part == "scs":
        for n in sizes or (50, 200):
            for noise in NOISE[:2]:
                row = single(spiked(n, noise), "cvxpy", solve_with_scs, (None,))
                yield {"n": n, "noise": noise} | row


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--part", nargs="+", choices=PARTS)
    parser.add_argument("--n", nargs="+", type=int, help="sizes, in place of each part's own")
    options = parser.parse_args()
    for part in options.part or (PARTS[:1] if options.quick else PARTS):
        rows = list(cases(part, options.n or ([12] if options.quick else None)))
        table = report(f"sdp_{part}", rows, options.out)
        if "ratio" in table:
            mean = statistics.geometric_mean(table["ratio"])
            print(f"Ratio: {table['ratio'].min():.1f} at least, {mean:.1f} in the geometric mean")


if __name__ == "__main__":
    main()
