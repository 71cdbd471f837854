"""The proof's quantities, against NumPy in double precision."""

import jax
import numpy as np
import pytest

import syncrank_jax as sr

N, STEPS = 24, 6


def iterates(matrix):
    sequence = [np.linalg.eigh(matrix)[1][:, -1] * np.sqrt(N)]
    for _ in range(STEPS):
        sequence.append(np.exp(1j * np.angle(matrix @ sequence[-1])))
    return np.array(sequence)


def distance(x, y):
    turn = np.exp(1j * np.angle(np.sum(y.conj() * x, axis=-1, keepdims=True)))
    return np.linalg.norm(x - turn * y, axis=-1)


def instance(sigma, seed=0):
    return sr.spiked_model(jax.random.key(seed), N, sigma)[:2]


def measured(arrays, sigma):
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        return sr.leave_one_out_iterates(*arrays, STEPS), sr.proof_quantities(*arrays, sigma, STEPS)


@pytest.mark.parametrize(("sigma", "seed"), [(0.9, 0), (1.1, 1), (2.0, 2)])
def test_every_quantity_matches_numpy(sigma, seed):
    arrays = instance(sigma, seed)
    c, z = (np.asarray(array, complex) for array in arrays)
    spike = np.outer(z, z.conj())
    w = (c - spike) / sigma
    main = iterates(c)
    auxiliary = [iterates(spike + sigma * w * np.outer(kept, kept)) for kept in 1 - np.eye(N)]
    auxiliary = np.stack(auxiliary, axis=1)
    (found_main, found_auxiliary), found = measured(arrays, sigma)
    assert distance(np.asarray(found_main), main).max() < 1e-3
    assert distance(np.asarray(found_auxiliary), auxiliary).max() < 1e-3

    norm, moves = np.linalg.norm(w, 2), distance(main[1:], main[:-1])
    bound = np.sqrt(2) * sigma * np.linalg.norm(w @ z) / (N - sigma * norm)
    angles = np.angle(main[-1] * z.conj() / np.vdot(z, main[-1]))
    expected = sr.ProofQuantities(
        noise_norm=norm / np.sqrt(N),
        eigenvector_ratio=distance(main[0], z) / bound if sigma * norm < N / 2 else np.nan,
        angle_error=np.abs(angles).max() / (sigma * np.sqrt(np.log(N) / N)),
        leave_one_out=distance(auxiliary, main[:, None]).max(axis=1),
        noise_product=np.abs(w @ main.T).max(axis=0) / np.sqrt(N * np.log(N)),
        distance=distance(main, z) / np.sqrt(N),
        contraction=np.where(np.isnan(found.contraction), np.nan, moves[1:] / moves[:-1]),
    )
    assert np.isfinite(found.contraction[:3]).all()
    for name, value in found._asdict().items():
        rtol = 1e-2 if name == "contraction" else 1e-3  # it divides small differences
        np.testing.assert_allclose(value, getattr(expected, name), rtol, err_msg=name)


def test_a_step_that_is_lost_in_rounding_gives_no_rate():
    assert np.isnan(measured(instance(0.01), 0.01)[1].contraction[1:]).all()


def test_bad_input_is_named():
    c, z = instance(1.0)
    huge = (jax.ShapeDtypeStruct(shape, "complex64") for shape in ((10**4, 10**4), (10**4,)))
    for call, cause in (
        (lambda: sr.proof_quantities(c, z, 0.0), "sigma"),
        (lambda: sr.proof_quantities(c, z[1:], 1.0), "shapes"),
        (lambda: sr.proof_quantities(c.real, z, 1.0), "complex"),
        (lambda: sr.proof_quantities(c, z, 1.0, steps=1), "steps"),
        (lambda: jax.eval_shape(sr.leave_one_out_iterates, *huge), "at most"),
    ):
        with pytest.raises(sr.InputError, match=cause):
            call()
