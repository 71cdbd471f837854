"""XLA's options for a CPU. Only an outermost `jit` may have any."""

from typing import Any

import jax
import numpy as np

Options = dict[str, Any]

LARGEST_N_FOR_PLAIN_SUMS = 8192  # beyond it they lose accuracy
_SIMD = np.show_config("dicts").get("SIMD Extensions", {}).get("found", [])
_VECTOR_BITS = 512 if {"AVX512F", "X86_V4"} & set(_SIMD) else 256  # XLA would stop at 256


def _known_before(version: tuple[int, int], **options: Any) -> Options:
    """An option that XLA has dropped would be an error, so an untried JAX goes without."""
    return options if jax.__version_info__ < version else {}


ANY_PASSES = _known_before(
    (0, 13),
    # This order leaves fewer passes ready at once, to be handed to other threads.
    xla_cpu_scheduler_type="CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    xla_cpu_prefer_vector_width=_VECTOR_BITS,
)
# Otherwise XLA also hands long sums to a library, and stores or recomputes their terms for it.
OWN_SUMS = _known_before(
    (0, 13), xla_cpu_experimental_ynn_fusion_type="LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"
)
# They compile in half the time, and run as fast except on gathers and long passes.
OLDER_EMITTERS = _known_before((0, 11), xla_cpu_use_fusion_emitters=False)
UNOPTIMISED: Options = {"xla_backend_optimization_level": 0, **OLDER_EMITTERS}


def short_passes(*, on_one_thread: bool = False) -> Options:
    """For a program of many passes over vectors of up to `LARGEST_N_FOR_PLAIN_SUMS` entries."""
    # XLA would sum in a tree, through memory. Plain vectorised sums are ten times faster.
    skipped = "tree_reduction_rewriter" + ",cpu-parallel-task-assigner" * on_one_thread
    return {"xla_disable_hlo_passes": skipped, **OWN_SUMS, **ANY_PASSES}
