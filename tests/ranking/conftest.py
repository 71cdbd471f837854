import numpy as np
import pandas as pd
import pytest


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
