import jax
import numpy as np
import pytest

import syncrank_jax as sr


def observed(model, n, noise, share):
    draw = jax.jit(model, static_argnums=(1, 3))
    a, b, margin, weight, rank = jax.device_get(draw(jax.random.key(0), n, noise, share))
    seen = weight > 0
    pairs = {frozenset(pair) for pair in zip(a[seen], b[seen], strict=True)}
    assert len(pairs) == seen.sum()
    assert {len(pair) for pair in pairs} == {2}
    assert sorted(rank) == list(range(n))
    return margin[seen], (rank[b] - rank[a])[seen]


@pytest.mark.parametrize("n", [8, 9])
def test_a_complete_graph_has_every_pair_once(n):
    margin, gap = observed(sr.ero_model, n, 0.0, 1.0)
    assert len(margin) == n * (n - 1) // 2
    assert (margin == gap).all()


def test_ero_has_its_share_of_edges_and_of_uniform_outliers():
    margin, gap = observed(sr.ero_model, 300, 0.4, 0.2)
    assert len(margin) == pytest.approx(0.2 * 44_850, abs=4 * 85)
    assert np.mean(margin != gap) == pytest.approx(0.4, abs=0.02)
    assert np.std(margin[margin != gap]) == pytest.approx(599 / 12**0.5, rel=0.03)


def test_mun_scales_each_margin_by_a_uniform_factor():
    margin, gap = observed(sr.mun_model, 300, 0.5, 0.2)
    assert np.abs(margin).max() == 299
    factor = (margin / gap)[(np.abs(gap) > 50) & (np.abs(gap) < 199)]
    assert [factor.min(), factor.max(), factor.std()] == pytest.approx([0.5, 1.5, 0.289], abs=0.012)


def test_a_sweep_reproduces_the_known_accuracy_of_least_squares():
    """Independent NumPy runs gave 0.875 and 0.644, on the scale from -1 to 1."""
    settings = {"model": "ero", "edge_probability": 0.2, "estimator": "least_squares"}
    table = sr.sweep(200, eta=[0, 0.2, 0.6], trials=30, progress=False, **settings)
    assert (2 * table["tau_mean"] - 1).tolist() == pytest.approx([1, 0.875, 0.644], abs=0.015)
    assert table["exact_mean"].tolist() == [1, 0, 0]


def test_the_default_is_exact_where_half_the_margins_are_outliers(run, tmp_path):
    line = "sweep --model ero --n 60 --eta 0.5 --trials 20 --format csv --no-progress --out run"
    header, row = run(line).split()
    assert float(dict(zip(header.split(","), row.split(","), strict=True))["exact_mean"]) > 0.9
    assert (tmp_path / "run" / "tau_curves.png").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "ero", "sigma": 1}, "takes its noise as eta"),
        ({"eta": 0.1}, "models ero and mun"),
        ({"model": "ero", "eta": 1.5}, "from 0 to 1"),
        ({"model": "mun", "eta": 1, "edge_probability": 0}, "above 0"),
        ({"model": "mun", "eta": 1, "estimator": "gpm"}, "Unknown method"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(sr.InputError, match=message):
        sr.sweep(10, **settings)
