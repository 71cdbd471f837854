"""These tests compile many programs and run each for microseconds, so they do not optimise."""

from functools import partial

import jax

from syncrank_jax.sync.compiler import UNOPTIMISED

_OPTIONS = UNOPTIMISED | {"xla_llvm_disable_expensive_passes": True}
QUICK_FLAGS = " ".join(f"--{name}={str(value).lower()}" for name, value in _OPTIONS.items())
quick_jit = partial(jax.jit, compiler_options=_OPTIONS)  # for the outermost `jit` only
