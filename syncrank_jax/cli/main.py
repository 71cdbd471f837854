"""The entry point. Commands import JAX and pandas only when they run, so help is instant."""

import gc
import os
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

from syncrank_jax import __version__
from syncrank_jax.cli.active import active
from syncrank_jax.cli.compare import compare
from syncrank_jax.cli.rank import rank
from syncrank_jax.cli.reproduce import reproduce
from syncrank_jax.cli.results import plot, show
from syncrank_jax.cli.sweep import sweep
from syncrank_jax.errors import InputError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(sweep)
app.command()(show)
app.command()(plot)
app.command()(rank)
app.command()(compare)
app.command()(reproduce)
app.add_typer(active, name="active")


def _show_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Rank items from noisy pairwise comparisons, and study when that works."""


def _reuse_compiled_programs() -> None:
    """Turn on JAX's persistent cache, unless the user has configured it."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "syncrank_jax"
    try:
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)  # its entries are run as code
    except OSError:
        return  # a read-only home only costs compilation time
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def main() -> None:
    """Run the command line. Bad input ends in one message and no traceback."""
    _reuse_compiled_programs()
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    # Looking for garbage among the imports' objects, now and at exit, is a tenth of a short run.
    gc.set_threshold(200_000)
    try:
        app(prog_name="syncrank")
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    finally:
        gc.freeze()
