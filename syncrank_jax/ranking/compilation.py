"""Compile a program over comparisons to suit their number."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax

from syncrank_jax.ranking.comparisons import Comparisons

_MOST_ROWS_UNOPTIMISED = 1 << 16  # here a fit takes 70 ms in place of 8, and compiles 2 s sooner
# Left to itself, XLA hands long sums to a library that computes their terms anew for each.
_ON_A_CPU = {"xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"}
# A season takes milliseconds to fit and seconds to compile, so its program is left unoptimised.
_UNOPTIMISED = {
    "xla_backend_optimization_level": 0,
    "xla_disable_hlo_passes": "tree_reduction_rewriter",  # it makes several kernels of each sum
    **({"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}),
}


def compiled(function: Callable[..., Any], rows: Comparisons, *, often: bool = False) -> Any:
    """`jit` of `function(method, rows, ...)`, for use outside JAX. `often` is for many calls."""
    return _jitted(function, often or rows.margin.size > _MOST_ROWS_UNOPTIMISED)


@cache
def _jitted(function: Callable[..., Any], is_optimised: bool) -> Any:
    options = _ON_A_CPU | ({} if is_optimised else _UNOPTIMISED)
    on_cpu = jax.default_backend() == "cpu"
    return jax.jit(function, static_argnums=0, compiler_options=options if on_cpu else None)
