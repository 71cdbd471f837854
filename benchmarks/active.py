"""Active ranking: comparison counts and error rates against reference figures, and speed.

Parts: `default` (Locate-Certify against IIR, Probe-Rank and the floor), `baselines`, `certifier`
(the last stage alone, from wrong orders) and `speed`. A missed target makes the exit status 1.
"""

import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

import syncrank_jax as sr
from benchmarks.harness import measure, option_parser, report
from syncrank_jax.active import locate_certify
from syncrank_jax.active.certify import SWAP_BELOW
from syncrank_jax.active.state import CERTIFY
from syncrank_jax.experiments.resources import cores
from syncrank_jax.models.preferences import INSTANCES

DELTA = 0.01
simulate = partial(sr.simulate_active, delta=DELTA, seed=2019, progress=False)

# Mean comparisons, in thousands, at n = 10, 20, 50 and 100, from the program of Ren, Liu and Shroff
# (with ATC's early exit as in their paper) and, for Probe-Rank, from an independent one in Numba.
SIZES = (10, 20, 50, 100)
REFERENCE = {
    "iir": {
        "homo": (83.9, 205, 605, 1340),
        "mnl": (67.8, 160, 454, 984),
        "random": (77.3, 189, 574, 1290),
    },
    "probe-rank": {
        "homo": (61.4, 250, 1310, 4650),
        "mnl": (23.3, 61.7, 259, 848),
        "random": (41.7, 154, 851, 3320),
    },
    "hoeffding-lucb": {
        "homo": (693, 1830, 5800, 13200),
        "mnl": (567, 1360, 4000, 8800),
        "random": (583, 1480, 4700, 11100),
    },
    "kl-lucb": {
        "homo": (1270, 3400, 10700, 24000),
        "mnl": (1050, 2600, 7400, 16000),
        "random": (990, 2600, 8500, 20000),
    },
    "lil-ucb": {"homo": (7600, 20000), "mnl": (6200, 14500), "random": (6200, 16000)},
    "active-ranking": {"homo": (4900, 46000), "mnl": (592, 4100)},
    "plpac-ampr": {"mnl": (459, 5400)},
}
# Our mean over the reference. docs/active-simulation.md explains the three that are not near 1.
EXPECTED_RATIO = {
    "iir": (0.95, 1.05),
    "kl-lucb": (1.05, 1.3),
    "lil-ucb": (0.42, 0.62),
    "plpac-ampr": (0.005, 0.1),
}
BASELINE_TRIALS = {"iir": 400, "probe-rank": 100, "lil-ucb": 6}
# What that program simulates in a second on one AMD EPYC core (g++ -O2). It is not run here.
AUTHORS_COMPARISONS_PER_SECOND = 71e6
SAVING_OVER_IIR = {"homo": 20, "mnl": 18, "random": 20}


def default_ranker(options):
    for n in options.n or ([5] if options.quick else SIZES[1:]):
        for instance in options.instance:
            trials = 20 if options.quick else 2000
            ours = simulate("locate-certify", instance, n, trials).iloc[0]
            peers = simulate(["iir", "probe-rank"], instance, n, trials // 20, budget=2 * 10**9)
            iir, probe = peers.comparisons_mean / ours.comparisons_mean
            over_floor = ours.comparisons_mean / ours.floor
            met = ours.error_rate <= DELTA and ours.uncertified_rate == 0 and probe >= 0.5
            if instance in SAVING_OVER_IIR:
                met = met and iir >= SAVING_OVER_IIR[instance] and over_floor <= 2.7
            shown = ["instance", "n", "trials", "comparisons_mean", "comparisons_se", "error_rate"]
            ratios = {"iir_over_ours": iir, "probe_over_ours": probe, "over_floor": over_floor}
            yield {**ours[shown], **ratios, "met": met}


def baselines(options):
    for algorithm in ["iir"] if options.quick else options.algorithm:
        for instance, thousands in REFERENCE[algorithm].items():
            for n, reference in zip(SIZES[:1] if options.quick else SIZES, thousands, strict=False):
                trials = BASELINE_TRIALS.get(algorithm, 20)
                ours = simulate(algorithm, instance, n, trials).iloc[0]
                ratio = ours.comparisons_mean / (1000 * reference)
                low, high = EXPECTED_RATIO.get(algorithm, (0.9, 1.1))
                yield {**ours.drop("floor"), "over_reference": ratio, "met": low <= ratio <= high}


def _certify_wrong_order(key, p, delta):
    n = len(p)
    state = locate_certify.init(n, delta, 30_000, jnp.arange(n)[::-1])
    state = state._replace(stage=jnp.int32(CERTIFY), margins=jnp.full(n, SWAP_BELOW))
    outcome = locate_certify.result(
        locate_certify.run(state, locate_certify.simulated_judge(key, p))
    )
    return outcome.certified, (outcome.order != jnp.arange(n)).any()


def certifier(options):
    for n, gap in [(2, 0.005)] if options.quick else [(2, 0.005), (2, 0.0005), (4, 0.01)]:
        p = sr.preference_matrix(jax.random.key(0), "homo", n, gap)
        trials, delta = 50 if options.quick else 2000, 0.2
        certified, wrong = sr.run_trials(_certify_wrong_order, 0, trials, p, delta, progress=False)
        error = np.mean(certified & wrong)
        row = {"n": n, "gap": gap, "delta": delta, "trials": trials, "certified": certified.mean()}
        yield {**row, "error_rate": error, "met": error <= delta}


def speed(options):
    jobs = [("iir", name, n, 60_000 // n) for n in (20, 100) for name in SAVING_OVER_IIR]
    jobs.append(("locate-certify", "homo", 50, 1000))
    for algorithm, instance, n, trials in [("iir", "homo", 10, 20)] if options.quick else jobs:
        timing = measure(partial(simulate, algorithm, instance, n, trials))
        row = {"algorithm": algorithm, "instance": instance, "n": n, "trials": trials}
        row |= {"compile_s": timing.compile, "run_s": timing.steady}
        row["rankings_per_s"] = trials / timing.steady
        if algorithm == "iir":
            theirs = cores() * AUTHORS_COMPARISONS_PER_SECOND / timing.result.comparisons_mean[0]
            row["ratio"] = row["rankings_per_s"] / theirs
        yield {**row, "met": row["ratio"] >= 2 if algorithm == "iir" else timing.first < 60}


PARTS = {"default": default_ranker, "baselines": baselines, "certifier": certifier, "speed": speed}


def main():
    parser = option_parser(__doc__)
    for name, choices in {"part": PARTS, "instance": INSTANCES, "algorithm": REFERENCE}.items():
        parser.add_argument(f"--{name}", nargs="+", choices=list(choices), default=list(choices))
    parser.add_argument("--n", nargs="+", type=int, help="sizes for the part `default`")
    options = parser.parse_args()
    tables = [report(f"active-{p}", list(PARTS[p](options)), options.out) for p in options.part]
    sys.exit(0 if options.quick or all(table["met"].all() for table in tables) else 1)


if __name__ == "__main__":
    main()
