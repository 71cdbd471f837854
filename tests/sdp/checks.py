"""What every certified solution must satisfy."""

import numpy as np
import pytest

GAP = 1e-4


def check(solution, matrix, optimum, gap=GAP):
    size = max(abs(optimum), abs(optimum - matrix.trace().real))
    factor, x = np.asarray(solution.factor, complex), np.asarray(solution.x, complex)
    objective, bound = float(solution.objective), float(solution.upper_bound)
    assert solution.certified
    assert solution.converged
    assert bound >= optimum
    assert bound - objective <= gap * size
    assert optimum - gap * size <= objective <= optimum + 1e-6 * size
    assert np.linalg.norm(factor, axis=1) == pytest.approx(1, abs=1e-5)
    assert np.abs(x) == pytest.approx(1, abs=1e-5)
    assert np.vdot(factor, matrix @ factor).real == pytest.approx(objective, abs=3e-6 * size)
    assert np.vdot(x, matrix @ x).real == pytest.approx(
        float(solution.x_objective), abs=3e-6 * size
    )
