"""These tests compile many programs and run each for microseconds, so they do not optimise."""

from functools import partial

import jax

_OPTIONS = {"xla_backend_optimization_level": 0, "xla_llvm_disable_expensive_passes": True}
if jax.__version_info__ < (0, 11):  # later versions lack this option
    _OPTIONS["xla_cpu_use_fusion_emitters"] = False
QUICK_FLAGS = " ".join(f"--{name}={str(value).lower()}" for name, value in _OPTIONS.items())
quick_jit = partial(jax.jit, compiler_options=_OPTIONS)  # for the outermost `jit` only
