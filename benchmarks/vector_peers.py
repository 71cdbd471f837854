"""What a NumPy user would write for one eigenvector, GPM or certificate, in complex64.

They check no input. The power steps have no safeguard, and suit only a matrix with a clear spike.
"""

import numpy as np
from scipy.linalg import blas, lapack
from scipy.sparse.linalg import eigsh

_MOST_STEPS = 1000


def _times(matrix, x):
    return blas.cgemv(1, matrix.T, x, trans=1)


def power_eigenvector(matrix, tol):
    x = matrix[0].conj() / blas.scnrm2(matrix[0])
    for _ in range(_MOST_STEPS):
        last, x = x, _times(matrix, x)
        x /= blas.scnrm2(x)
        if blas.scnrm2(x - last) <= tol:
            return x
    raise RuntimeError("The power steps did not converge.")


def arpack_eigenvector(matrix, tol):
    return eigsh(matrix, 1, which="LA", tol=tol, ncv=8)[1][:, 0]


def power_phases(matrix, tol):
    x = power_eigenvector(matrix, 0.1)
    for _ in range(_MOST_STEPS):
        last, x = x, _times(matrix, x)
        x /= np.abs(x)
        if blas.scnrm2(x - last) <= tol * len(x) ** 0.5:
            return x
    raise RuntimeError("The power steps did not converge.")


def cholesky_certificate(matrix, x):
    """Whether `diag(y) - C` is positive away from x, beyond rounding."""
    pull = x.conj() * _times(matrix, x)
    largest = np.abs(pull.real).max()
    slack = np.negative(matrix)
    slack.flat[:: len(x) + 1] += pull.real - 2e-6 * largest - np.linalg.norm(pull.imag)
    slack = blas.cher(largest / len(x), x.conj(), a=slack.T, lower=True, overwrite_a=True)
    return lapack.cpotrf(slack, lower=True, clean=False, overwrite_a=True)[1] == 0
