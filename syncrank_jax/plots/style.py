"""One look for every figure, and one way to save it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib as mpl
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogLocator, NullFormatter

from syncrank_jax.files import figure_files, replacing

# Okabe and Ito's palette, which survives colour blindness; markers repeat it for grey print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")


@contextmanager
def figure(path: Path, width: float = 6.4, height: float = 4.2) -> Iterator[Figure]:
    """Yield a figure in the house style, then save it to `path`.

    A path with no suffix gives both a PNG and a PDF. Text is never parsed as mathematics, since
    labels may be users' item names: write symbols in Unicode.
    """
    targets = figure_files(path)
    with mpl.rc_context():
        mpl.rcParams.update(
            {
                "axes.prop_cycle": cycler(color=COLOURS, marker=MARKERS),
                "axes.spines.right": False,
                "axes.spines.top": False,
                "axes.titlesize": "medium",
                "legend.frameon": False,
                "lines.markersize": 4,
                "pdf.fonttype": 42,
                "savefig.dpi": 160,
                "text.parse_math": False,
            }
        )
        drawing = Figure(figsize=(width, height), layout="constrained")
        yield drawing
        for target in targets:
            with replacing(target) as file:
                drawing.savefig(file, format=target.suffix[1:])


def log_axis(axis: Axis) -> None:
    """Make `axes.xaxis` or `axes.yaxis` logarithmic, with plain numbers as labels."""
    axis.axes.set(**{"xscale" if axis is axis.axes.xaxis else "yscale": "log"})
    low, high = axis.get_data_interval()
    steps = (1.0, 2.0, 5.0) if high < 300 * low else (1.0,)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(lambda value, _: f"{value:,.0f}" if value >= 1 else f"{value:g}")
    axis.set_minor_formatter(NullFormatter())
