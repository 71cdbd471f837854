"""A ranking as a figure."""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from syncrank_jax.plots.style import figure

_LONGEST_LABEL = 36


def plot_ranking(table: pd.DataFrame, path: str | os.PathLike, top: int = 40) -> None:
    """Draw the best `top` scores of the largest component, with their intervals if it has any.

    Other components are left out, since their scores do not share an axis with these.
    """
    component = table[table["component"] == table["component"].min()]
    shown = component.head(top)
    heights = np.arange(len(shown))
    labels = [
        f"{_shortened(str(item))}  {rank}"
        for rank, item in zip(shown["rank"], shown["item"], strict=True)
    ]
    title = f"{len(component):,} items" if len(shown) == len(component) else None
    title = title or f"Best {len(shown)} of {len(component):,} items"
    if len(component) < len(table):
        title += " in the largest component"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # else one warning for each letter
        with figure(Path(path), height=1.2 + 0.21 * len(shown)) as drawing:
            axes = drawing.subplots()
            axes.plot(shown["score"], heights, linestyle="none")
            has_intervals = "score_low" in shown
            if has_intervals:
                axes.hlines(heights, shown["score_low"], shown["score_high"], alpha=0.5)
            axes.set_yticks(heights, labels, fontsize="small")
            axes.set(ylim=(len(shown) - 0.5, -0.5), title=title)
            axes.set_xlabel("Score" + (", with its interval" if has_intervals else ""))
            axes.grid(alpha=0.2)


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…"
