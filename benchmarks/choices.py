"""Try the settings that only a run on the device can decide, and time the whole of Figure 2."""

import importlib.util
import math
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.harness import measure, option_parser, report
from benchmarks.scaling import time_batches
from benchmarks.sweep import timed_sweep
from syncrank_jax.experiments import program
from syncrank_jax.experiments.spiked_layout import LAYOUTS, current_layout
from syncrank_jax.models.stored import PairedNoise, SharedNoise
from syncrank_jax.sync import iteration
from syncrank_jax.sync.operators import matmul
from syncrank_jax.sync.planes import Planes

SIGMAS = 10 ** (-np.linspace(-35, 5, 48) / 20)
GROUPINGS = {
    "8 levels a draw": {"levels_per_batch": 8, "width": 8},
    "three real products": {"storage": SharedNoise, "compress_from_n": math.inf},
    "two paired products": {"storage": PairedNoise, "compress_from_n": math.inf},
    "48 levels in one product": {"levels_per_batch": 48, "width": 48},
    "48 levels, 16 at a time": {"levels_per_batch": 48, "width": 16, "compress_from_n": math.inf},
    "the same with a Krylov basis": {"levels_per_batch": 48, "width": 16, "compress_from_n": 0},
}


def sweep_choices(n, quick):
    """Each row changes one of `LAYOUTS`, `STEPS_PER_TEST` and the trials in a chunk."""
    backend = jax.default_backend()
    yield {"choice": "defaults", **time_batches(n, SIGMAS)}
    for name, change in list(GROUPINGS.items())[: 1 if quick else None]:
        layout = current_layout()._replace(**change)
        with mock.patch.dict(LAYOUTS, cpu=layout, accelerator=layout):
            yield {"choice": name, **time_batches(n, SIGMAS)}
    for lanes in [] if quick else [2] if backend == "cpu" else [64, 256]:
        yield {"choice": f"{lanes} trials in a chunk", **time_batches(n, SIGMAS, lanes=lanes)}
    for steps in [] if quick else [1, 16]:
        with mock.patch.dict(iteration.STEPS_PER_TEST, {backend: steps}):
            program._compile.cache_clear()
            yield {"choice": f"{steps} steps between tests", **time_batches(n, SIGMAS)}
        program._compile.cache_clear()


def kernel_choices(n, batch):
    """Microseconds for the two ways to write each product."""
    rng = np.random.default_rng(0)
    g, x = (jnp.asarray(rng.random((batch, n, k), np.float32)) for k in (n, 16))
    real = jax.vmap(jax.vmap(lambda noise, x: noise.apply(Planes(x, x + 1), ())[0], (None, 1)))
    items = 30 * n
    neighbours = jnp.asarray(rng.integers(items, size=(items, 32)))
    values, vector = jnp.ones(neighbours.shape), jnp.ones(items)
    kernels = {
        "dense, three real products": (real, jax.vmap(SharedNoise.of)(g), x),
        "dense, two paired products": (real, PairedNoise(g), x),
        "dense, one complex product": (matmul, g + 0j, x + 1j),
        "sparse, gather": (lambda k, w, v: (w * v[k]).sum(1), neighbours, values, vector),
        "sparse, scatter": (
            lambda k, w, v: v.at[k].add(w * v[:, None]),
            neighbours,
            values,
            vector,
        ),
    }
    for name, (kernel, *arguments) in kernels.items():
        compiled = jax.jit(kernel)
        timing = measure(lambda f=compiled, a=arguments: f(*a), seconds=0.1)
        yield {"kernel": name, "microseconds": 1e6 * timing.steady}


def torch_rate(sizes, sigmas, batch):
    """Solves a second of batched PyTorch on the same device: `eigh`, then the shifted step."""
    import torch

    device = "cuda" if jax.default_backend() == "gpu" else "cpu"

    def solve(n, sigma):
        z = torch.exp(1j * torch.linspace(0, math.pi, n, device=device))
        g = torch.randn(batch, n, n, device=device) * (sigma / 2)
        matrix = torch.outer(z, z.conj()) + torch.complex(g + g.mT, g - g.mT)
        values, vectors = torch.linalg.eigh(matrix)
        x, shift = vectors[..., -1:].sgn(), (-values[:, :1, None] / 2).clamp(min=0)
        for step in range(2000):
            y = matrix @ x
            slope = (x.conj() * y).imag.norm(dim=1) / y.norm(dim=1)
            if step % 4 == 0 and bool((slope <= 1e-3).all()):
                break
            x = (y + shift * x).sgn()
        return x.sum().item()

    timing = measure(lambda: [solve(n, float(s)) for n in sizes for s in sigmas], seconds=0)
    return len(sizes) * len(sigmas) * batch / timing.steady


def figure_2(quick):
    sizes = [30] if quick else list(range(100, 501, 50))
    trials = 1000 if jax.default_backend() != "cpu" else 20
    levels = np.linspace(-35, 5, 48 if quick else 50)
    table, compile_seconds, seconds = timed_sweep(sizes, trials, snr_db=levels)
    row = {"cells": len(table), "trials": trials, "compile_s": compile_seconds, "seconds": seconds}
    row["solves_per_s"] = len(table) * trials / seconds
    if importlib.util.find_spec("torch"):
        row["torch_per_s"] = torch_rate(sizes[::4], SIGMAS[4::8], 32 if trials > 20 else 1)
        row["ratio"] = row["solves_per_s"] / row["torch_per_s"]
    return row


def main():
    options = option_parser(__doc__).parse_args()
    n = 30 if options.quick else 300
    report("figure_2", [figure_2(options.quick)], options.out)
    batch = 1 if jax.default_backend() == "cpu" else 256
    report("choices_kernels", list(kernel_choices(n, batch)), options.out)
    report("choices_sweep", list(sweep_choices(n, options.quick)), options.out)


if __name__ == "__main__":
    main()
