"""The sweep's two yardsticks on a CPU, with one process a core and a residual of 1e-3.

reference: `syncrank_jax.reference`: complex128, a full `eigh`, the shifted power step.
tuned: complex64, ARPACK, and the power step with Nesterov's momentum and restarts.
"""

import json
import multiprocessing
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from scipy.linalg.blas import cgerc
from scipy.sparse.linalg import eigsh
from scipy.stats import kendalltau

from syncrank_jax import reference

TOLERANCE = 1e-3
MOST_STEPS = 2000


def time_peer(name, sizes, sigmas_by_size, trials, cores):
    """Solves a second and the mean tau, from a process with BLAS set up for the peer."""
    hidden = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    environment = {key: value for key, value in os.environ.items() if key not in hidden}
    cells = [(n, float(s)) for n, sigmas in zip(sizes, sigmas_by_size, strict=True) for s in sigmas]
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.numpy_peers"],
        input=json.dumps([name, cells * trials, cores]),
        env=environment | {"OPENBLAS_NUM_THREADS": "1"},
        cwd=Path(__file__).parent.parent,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return json.loads(done.stdout)


def reference_trial(seed, n, sigma):
    normals = np.random.default_rng(seed).standard_normal((n, n))
    return reference.run_trial(normals, sigma, TOLERANCE, max_iter=MOST_STEPS)["tau"]


def tuned_trial(seed, n, sigma):
    normals = np.random.default_rng(seed).standard_normal((n, n), dtype=np.float32)
    normals *= sigma / 2
    matrix = np.empty((n, n), np.complex64)
    np.add(normals, normals.T, out=matrix.real)
    np.subtract(normals, normals.T, out=matrix.imag)
    conjugate = reference.true_signal(n).conj().astype(np.complex64)
    cgerc(1, conjugate, conjugate, a=matrix.T, overwrite_a=True)  # adds z z* in place

    room = 8 if sigma < 0.45 * n**0.5 else 20
    start = eigsh(matrix, 1, which="LA", tol=TOLERANCE, ncv=min(room, n))[1][:, 0]
    x = _accelerated_power(matrix, reference.phase(start), sigma * n**0.5)
    return (1 + kendalltau(np.angle(x * x.sum().conj()), np.arange(n)).statistic) / 2


def _accelerated_power(matrix, x, shift):
    ahead, streak = x, 0
    for _ in range(MOST_STEPS):
        product = matrix @ ahead
        last, x = x, reference.phase(product + shift * ahead)
        slope = (ahead.conj() * product).imag
        if slope @ slope <= TOLERANCE**2 * np.vdot(product, product).real:
            break
        step = x - last
        streak = streak + 1 if np.vdot(x - ahead, step).real >= 0 else 0
        ahead = reference.phase(x + (streak - 1) / (streak + 2) * step) if streak > 1 else x
    return x


def main():
    name, cells, cores = json.load(sys.stdin)
    trial = {"reference": reference_trial, "tuned": tuned_trial}[name]
    jobs = [(seed, *cell) for seed, cell in enumerate(cells)]
    with multiprocessing.Pool(cores) as pool:
        pool.starmap(trial, [(0, 30, 1.0)] * 4 * cores)
        started = time.perf_counter()
        taus = pool.starmap(trial, jobs, chunksize=max(1, min(8, len(jobs) // (50 * cores))))
        seconds = time.perf_counter() - started
    print(json.dumps({"rate": len(jobs) / seconds, "tau": float(np.mean(taus))}))


if __name__ == "__main__":
    main()
