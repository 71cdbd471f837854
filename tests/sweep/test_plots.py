import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import syncrank_jax as sr
from syncrank_jax.cli.results import draw_figures
from syncrank_jax.plots.sweep import draw_curves, draw_heat_map


def table(sizes, snrs):
    cells = pd.MultiIndex.from_product([sizes, snrs], names=["n", "snr_db"]).to_frame(index=False)
    sigma = 10 ** (-cells.snr_db / 20)
    return cells.assign(
        sigma=sigma,
        c0=sigma / np.sqrt(cells.n / np.log(cells.n)),
        trials=10,
        tau_mean=np.linspace(0.5, 1, len(cells)),
        tau_se=0.01,
        unconverged=np.where(cells.index == 0, 3, 0),
    )


def test_the_heat_map_puts_each_cell_in_its_place_and_marks_the_unconverged():
    cells, axes = table([100, 200], [-20, -10, 0]), Figure().subplots()
    draw_heat_map(axes, cells.sample(frac=1, random_state=0), "tau")
    mesh, marks = axes.collections
    np.testing.assert_array_equal(mesh.get_array().ravel(), cells.tau_mean)
    assert mesh.get_coordinates()[0, :, 0].tolist() == [-25, -15, -5, 5]
    assert marks.get_offsets().tolist() == [[-20, 100]]


def test_curves_run_along_the_longer_side_of_the_grid():
    axes = Figure().subplots()
    draw_curves(axes, table([10, 100, 1000], [-20, 0]), "tau")
    assert [line.get_label() for line in axes.lines] == ["-20 dB", "0 dB"]
    assert (axes.get_xlabel(), axes.get_xscale()) == ("number of items n", "log")


@pytest.mark.parametrize(
    ("sizes", "snrs", "figures"), [([9], [0], 1), ([9, 10], [0, np.inf], 2), ([9, 999], [0, 9], 2)]
)
def test_any_grid_can_be_drawn(tmp_path, sizes, snrs, figures):
    draw_figures(table(sizes, snrs), tmp_path)
    assert len(list(tmp_path.glob("*.png"))) == len(list(tmp_path.glob("*.pdf"))) == figures


def test_an_unknown_metric_is_refused(tmp_path):
    with pytest.raises(sr.InputError, match="Choose from: tau"):
        sr.plot_heat_map(table([9], [0]), tmp_path / "figure.png", "accuracy")
