"""Compile a program over comparisons to suit their number."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax

from syncrank_jax.ranking.comparisons import Comparisons
from syncrank_jax.sync.compiler import OWN_SUMS, UNOPTIMISED, short_passes

# A season takes milliseconds to fit and seconds to compile, so its program is left unoptimised.
_MOST_ROWS_UNOPTIMISED = 1 << 16  # here a fit takes 70 ms in place of 8, and compiles 2 s sooner


def compiled(function: Callable[..., Any], rows: Comparisons, *, often: bool = False) -> Any:
    """`jit` of `function(method, rows, ...)`, for use outside JAX. `often` is for many calls."""
    return _jitted(function, often or rows.margin.size > _MOST_ROWS_UNOPTIMISED)


@cache
def _jitted(function: Callable[..., Any], is_optimised: bool) -> Any:
    options = OWN_SUMS if is_optimised else short_passes() | UNOPTIMISED
    on_cpu = jax.default_backend() == "cpu"
    return jax.jit(function, static_argnums=0, compiler_options=options if on_cpu else None)
