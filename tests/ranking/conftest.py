import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from syncrank_jax.cli.main import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in this process, where the compiled programs already are."""
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False).stdout


@pytest.fixture
def league():
    """Make a frame of random games, and the true scores. Small ones share one compiled program."""

    def make(n=20, games=380, noise=1.0, outliers=0.0, seed=0):
        random = np.random.default_rng(seed)
        truth, a = random.normal(size=n), random.integers(n, size=games)
        b = (a + random.integers(1, n, games)) % n
        margin = truth[a] - truth[b] + noise * random.normal(size=games)
        wild = random.random(games) < outliers
        margin[wild] = random.uniform(-30, 30, wild.sum())
        frame = pd.DataFrame({"item_a": a, "item_b": b, "margin": margin, "wild": wild})
        return frame, truth - truth.mean()

    return make


@pytest.fixture
def scores():
    """A ranking's scores, as a Series sorted by item."""
    return lambda ranking: ranking.table.set_index("item")["score"].sort_index()
