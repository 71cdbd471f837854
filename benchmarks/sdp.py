"""`solve_sdp` against pymanopt and SCS to a certified gap of 1e-4, and single calls against NumPy.

Each side gets its own kind of array. A peer counts at its best, on all cores or on one, and is left
out where it is not installed. A first call includes whatever no earlier row has compiled.
"""

import statistics
import time
from functools import partial
from importlib.util import find_spec

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

import syncrank_jax as sr
from benchmarks import vector_peers
from benchmarks.harness import measure, option_parser, report
from benchmarks.sdp_peers import solve_with_pymanopt, solve_with_scs
from syncrank_jax.sync.iteration import finest_tolerance

GAP = 1e-4
PARTS = ("dense", "sparse", "batched", "scs", "calls")
NOISE = (0.2, 0.6, 1.5)  # sigma / sqrt(n): tight, not tight, and past the eigenvector's transition
CALL_NOISE = 0.25
_LARGEST_N_FOR_ONE_THREAD = 1000  # beyond it, one thread is never the faster
_SECONDS = 0.5  # for each side; a peer shares it between its two thread counts
_REST = 0.1  # BLAS threads spin this long after a call, and would slow the other side

_solve_batch = jax.jit(jax.vmap(sr.solve_sdp))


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


def fastest(peer, n):
    """The peer's least time at any thread count, and what it returned."""
    best = np.inf
    for threads in (None, 1) if n <= _LARGEST_N_FOR_ONE_THREAD else (None,):
        with threadpool_limits(threads, "blas"):
            timing = measure(peer, _SECONDS / 2)
            best = min(best, timing.first, timing.steady)
    time.sleep(_REST)
    return best, timing.result


def once(peer, n):
    """`fastest` for a peer that takes too long to repeat."""
    started = time.perf_counter()
    result = peer()
    return time.perf_counter() - started, result


def times(ours, peer_seconds=None):
    row = {"first_s": ours.first, "ours_ms": 1e3 * ours.steady}
    if peer_seconds is None:
        return row
    return row | {"peer_ms": 1e3 * peer_seconds, "ratio": peer_seconds / ours.steady}


def compare(solve, matrices, package="pymanopt"):
    """Time `solve()` and a peer on the same problems, and check that they agree."""
    ours = measure(solve, _SECONDS, least=3)
    if not np.all(ours.result.certified):
        raise RuntimeError("solve_sdp did not certify its answer.")
    row = {"tight": float(np.mean(ours.result.tight))}
    if find_spec(package) is None:
        return row | times(ours)
    peer, clock = (solve_with_scs, once) if package == "cvxpy" else (solve_with_pymanopt, fastest)
    doubles = [C if sparse.issparse(C) else np.asarray(C, np.complex128) for C in matrices]
    seconds, answers = clock(lambda: [peer(C, GAP) for C in doubles], doubles[0].shape[0])
    if package == "pymanopt" and not all(answer.certified for answer in answers):
        raise RuntimeError("pymanopt did not certify its answer.")
    values = np.array([answer.objective for answer in answers])
    difference = np.max(np.abs(values / np.asarray(ours.result.objective) - 1))
    return row | times(ours, seconds) | {"difference": difference}


def single(matrix, package="pymanopt"):
    return compare(partial(sr.solve_sdp, matrix, GAP), [matrix], package)


def batched(n, noise, count):
    matrices = [spiked(n, noise, seed) for seed in range(count)]
    return compare(partial(_solve_batch, jnp.stack(matrices)), matrices)


def are_parallel(a, b):
    a = np.asarray(a)
    return np.linalg.norm(a - b * np.vdot(b, a) / np.vdot(b, b)) < 1e-4 * np.linalg.norm(a)


def calls(n):
    """Each vector solver at its default tolerance, beside NumPy at the same one."""
    matrix, tol = spiked(n, CALL_NOISE), finest_tolerance(n, "float32")
    array = np.array(matrix)

    def row(solve, arguments, peer, peer_argument):
        ours = measure(partial(solve, *arguments), _SECONDS, least=3)
        seconds, theirs = fastest(partial(peer, array, peer_argument), n)
        is_proof = solve is sr.certify
        if not (
            ours.result.unique and theirs if is_proof else are_parallel(ours.result[0], theirs)
        ):
            raise RuntimeError(f"{solve.__name__} and its peer disagree.")
        return {"call": solve.__name__, "peer": peer.__name__, "n": n} | times(ours, seconds)

    for peer in (vector_peers.arpack_eigenvector, vector_peers.power_eigenvector):
        yield row(sr.leading_eigenvector, [matrix], peer, tol)
    yield row(sr.gpm, [matrix], vector_peers.power_phases, tol)
    x = sr.gpm(matrix).x
    yield row(sr.certify, [matrix, x], vector_peers.cholesky_certificate, np.array(x))


def cases(part, sizes):
    if part == "dense":
        for n in sizes or (50, 100, 200, 500, 1000, 2000):
            for noise in NOISE:
                yield {"n": n, "noise": noise} | single(spiked(n, noise))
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
        for n in sizes or (200,):
            for noise in NOISE[:2]:
                yield {"n": n, "noise": noise} | single(spiked(n, noise), "cvxpy")
    if part == "calls":
        for n in sizes or (100, 1000):
            yield from calls(n)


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
