"""Seconds for Kendall's tau beside SciPy's: for one pair of NumPy vectors, and for a batch."""

import jax
import numpy as np
from scipy import stats

import syncrank_jax as sr
from benchmarks.harness import measure, option_parser, report

# The length, how many pairs, and their type.
CASES = [(70, 1, "f8"), (7000, 1, "f8"), (700_000, 1, "f8"), (700_000, 1, "f4"), (70, 1000, "f4")]


def compare(n, pairs, dtype):
    first, noise = np.random.default_rng(0).random((2, pairs, n), dtype)
    second = first + noise
    batched = jax.jit(jax.vmap(sr.kendall_tau))
    ours = measure(
        lambda: sr.kendall_tau(first[0], second[0]) if pairs == 1 else batched(first, second), 0.2
    )
    peer = measure(lambda: [stats.kendalltau(*pair)[0] for pair in zip(first, second, strict=True)])
    np.testing.assert_allclose(ours.result, (1 + np.array(peer.result)) / 2, atol=1e-5)
    times = {"first_s": ours.first, "steady_s": ours.steady, "scipy_s": peer.steady}
    return {"n": n, "pairs": pairs, "dtype": dtype, **times, "ratio": peer.steady / ours.steady}


def main():
    options = option_parser(__doc__).parse_args()
    cases = CASES[:1] if options.quick else CASES
    report("metrics", [compare(*case) for case in cases], options.out)


if __name__ == "__main__":
    main()
