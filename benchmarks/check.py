"""Is this device right? Every feature's result on it, against NumPy or a known answer."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse, stats

import syncrank_jax as sr
from benchmarks.harness import option_parser, report
from syncrank_jax import reference
from syncrank_jax.models.stored import draw_normals


def solvers(n):
    matrix = reference.spiked_matrix(np.random.default_rng(0).standard_normal((n, n)), 0.2 * n**0.5)
    vector = np.linalg.eigh(matrix)[1][:, -1]
    x = reference.gpm(matrix, vector, shift=0, tol=1e-12).x
    # These limits fail at once if a product is rounded to TF32 or bfloat16.
    yield (
        "eigenvector",
        reference.phase_distance(sr.leading_eigenvector(matrix).vector, vector),
        2e-5,
    )
    yield "gpm", reference.max_angle_error(sr.gpm(matrix).x, x), 1e-4
    yield "gpm, sparse", reference.max_angle_error(sr.gpm(sparse.csr_array(matrix)).x, x), 1e-4
    gradient = jax.grad(lambda c: sr.gpm(c).objective)(jnp.asarray(matrix))
    off_diagonal = (np.conj(gradient) - np.outer(x, x.conj())) * (1 - np.eye(n))
    yield "gradient of the objective", np.abs(off_diagonal).max(), 1e-3
    optimum = np.vdot(x, matrix @ x).real
    yield "SDP optimum", abs(sr.solve_sdp(matrix).objective / optimum - 1), 1e-4
    yield "certificate of the optimum", not sr.certify(matrix, x).unique, 0
    yield "no certificate of a wrong vector", bool(sr.certify(matrix, np.roll(x, 1)).optimal), 0


def sweeps(n):
    sigmas = np.linspace(0.02, 0.3, 12) * n**0.5
    errors = []
    for row in sr.sweep(n, sigma=sigmas, trials=2, tol=1e-5, per_trial=True).itertuples():
        normals = np.asarray(draw_normals(sr.trial_key(0, n, row.trial), n, "f4"), float)
        expected = reference.run_trial(normals, row.sigma, 1e-10)
        errors += [abs(getattr(row, k) - expected[k]) for k in ("overlap", "max_angle_error")]
    yield "sweep, trial by trial", np.max(errors), 2e-4
    lazy = sr.sweep(20 * n, sigma=0.2 * (20 * n) ** 0.5, trials=64, noise="lazy")
    yield (
        "lazy noise, against 1 - sigma^2 / n",
        abs(lazy.eigenvector_overlap_sq_mean[0] - 0.96),
        2e-3,
    )


def ranking(n):
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 20 * n), np.float32).round(2)
    yield "Kendall's tau", abs(sr.kendall_tau(a, b) - (1 + stats.kendalltau(a, b)[0]) / 2), 1e-5
    first, second = np.triu_indices(n, 1)
    margin = np.where(rng.random(len(first)) < 0.1, rng.integers(-n, n, len(first)), second - first)
    order = sr.rank({"item_a": first, "item_b": second, "margin": margin}).table["item"]
    yield "rank, with 10% outliers", np.count_nonzero(order.astype(int) != np.arange(n)), 0
    active = sr.simulate_active("locate-certify", "homo", 8, 100)
    yield "active ranking's error rate", active.error_rate[0], 0.03


def main():
    options = option_parser(__doc__).parse_args()
    rows = [
        {"check": name, "error": float(error), "limit": limit, "passed": bool(error <= limit)}
        for checks in (solvers, sweeps, ranking)
        for name, error, limit in checks(30 if options.quick else 300)
    ]
    sys.exit(0 if report("check", rows, options.out)["passed"].all() else "A check failed.")


if __name__ == "__main__":
    main()
