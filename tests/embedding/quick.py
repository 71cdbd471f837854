"""These tests compile many programs and run each for microseconds, so they do not optimise."""

from functools import partial

import jax

from syncrank_jax.sync.eager import OLDER_EMITTERS

_OPTIONS = {
    "xla_backend_optimization_level": 0,
    "xla_llvm_disable_expensive_passes": True,
    **OLDER_EMITTERS,
}
QUICK_FLAGS = " ".join(f"--{name}={str(value).lower()}" for name, value in _OPTIONS.items())
quick_jit = partial(jax.jit, compiler_options=_OPTIONS)  # for the outermost `jit` only
