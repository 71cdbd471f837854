"""Active ranking: comparisons, error rates and speed. A missed target makes the exit status 1.

Parts: `cost` (Locate-Certify against IIR, Probe-Rank and the floor), `speed` (beside Numba) and,
on request, `reference` (against counts from other programs), `plpac` (why its count differs) and
`cycles` (how often one is found).
"""

import importlib.util
import sys
import warnings
from functools import partial

import numpy as np

import syncrank_jax as sr
from benchmarks.harness import measure, option_parser, report
from syncrank_jax.experiments.active import ALGORITHMS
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
}
# Our mean over the reference. docs/active-simulation.md explains the two that are not near 1.
EXPECTED_RATIO = {
    "iir": (0.95, 1.05),
    "kl-lucb": (1.05, 1.3),
    "lil-ucb": (0.42, 0.62),
}
REFERENCE_PLPAC = {10: 459_000, 20: 5_400_000}
REFERENCE_TRIALS = {"iir": 400, "probe-rank": 100, "lil-ucb": 6}
SAVING_OVER_IIR = {"homo": 20, "mnl": 18, "random": 20}
# Algorithm, n and trials, on MNL instances: the one model that all of them are sound for.
SPEED_JOBS = [
    *(("iir", 4, 3000), ("iir", 20, 600), ("iir", 100, 100), ("iir", 1000, 8)),
    *(("hoeffding-lucb", 37, 24), ("kl-lucb", 37, 8), ("lil-ucb", 13, 8)),
    *(("active-ranking", 13, 24), ("probe-rank", 20, 2000), ("probe-rank", 100, 100)),
    *(("plpac-ampr", 13, 300), ("plpac-ampr", 137, 16)),
]


def cost(options):
    for n in options.n or ([5] if options.quick else [20, 100]):
        for instance in options.instance:
            trials = 20 if options.quick else options.trials
            ours = simulate("locate-certify", instance, n, trials).iloc[0]
            peer_trials = trials // (1 if instance in SAVING_OVER_IIR else 10)
            peers = simulate(["iir", "probe-rank"], instance, n, peer_trials, budget=2 * 10**9)
            iir, probe = peers.comparisons_mean / ours.comparisons_mean
            least = 1 - 2 * ours.comparisons_se / ours.comparisons_mean  # of the measured mean
            over_floor = ours.comparisons_mean / ours.floor
            met = ours.error_rate <= DELTA and ours.uncertified_rate == 0 and probe >= 0.5
            if instance in SAVING_OVER_IIR:
                met &= iir / least >= SAVING_OVER_IIR[instance] and over_floor * least <= 2.7
            shown = ["instance", "n", "trials", "comparisons_mean", "comparisons_se", "error_rate"]
            ratios = {"iir_over_ours": iir, "probe_over_ours": probe, "over_floor": over_floor}
            yield {**ours[shown], **ratios, "met": met}


def reference(options):
    for algorithm in (name for name in REFERENCE if name in options.algorithm):
        for instance, thousands in REFERENCE[algorithm].items():
            for n, expected in zip(SIZES, thousands, strict=False):
                ours = simulate(algorithm, instance, n, REFERENCE_TRIALS.get(algorithm, 20)).iloc[0]
                share = ours.comparisons_mean / (1000 * expected)
                low, high = EXPECTED_RATIO.get(algorithm, (0.9, 1.1))
                yield {**ours.drop("floor"), "over_reference": share, "met": low <= share <= high}


def plpac(options):
    """Turn on, one at a time, the two ways in which the authors' program departs from PLPAC."""
    from benchmarks import active_peers as peers

    for n, expected in REFERENCE_PLPAC.items():
        row = {"n": n, "ours": simulate("plpac-ampr", "mnl", n, 100).comparisons_mean[0]}
        variants = {"published": (1, 1), "one_group": (0, 1), "one_level": (1, 0), "both": (0, 0)}
        for name, switches in variants.items():
            run = peers.plpac, tuple(map(bool, switches)), peers.shuffled_mnl(n, 1000 // n)
            row[name] = peers.comparisons(*run, DELTA, cores()).mean()
        shares = np.array([row["ours"] / row["published"], row["both"] / expected])
        yield row | {"authors": expected, "met": (abs(shares - 1) < 0.25).all()}


def speed(options):
    has_numba = importlib.util.find_spec("numba") is not None and not options.quick
    jobs = [("iir", 5, 20)] if options.quick else [*SPEED_JOBS, ("locate-certify", 50, 1000)]
    for algorithm, n, trials in (job for job in jobs if job[0] in options.algorithm):
        instance = "homo" if algorithm == "locate-certify" else "mnl"
        ours = measure(partial(simulate, algorithm, instance, n, trials), seconds=0.2)
        row = {"algorithm": algorithm, "n": n, "trials": trials, "compile_s": ours.compile}
        row |= {"rankings_per_s": trials / ours.steady, "met": ours.first < 60}
        if has_numba and algorithm != "locate-certify":
            from benchmarks import active_peers as peers

            ranker, *settings = peers.PEERS[algorithm]
            run = partial(peers.comparisons, ranker, settings, delta=DELTA, threads=cores())
            peer = measure(partial(run, peers.shuffled_mnl(n, trials)), seconds=0.2)
            row["peer_comparisons_per_s"] = peer.result.sum() / peer.steady
            row["count_over_peer"] = ours.result.comparisons_mean[0] / peer.result.mean()
            row["ratio"] = peer.steady / ours.steady
            row["met"] = row["ratio"] >= 2 or algorithm != "iir"
        yield row


def cycles(options):
    """How often a cycle takes Locate-Certify to its budget. Entry (i, j) is true if j beats i."""
    for n in (10, 20):
        i, j = np.indices((n, n))
        upsets = {
            "one triangle": (i == 3) & (j == 5),
            "last beats first": j - i == n - 1,
            "three tiers": 3 * j // n - 3 * i // n == 2,
            "random": np.random.default_rng(n).random((n, n)) < 0.5,
        }
        for name, upset in upsets.items():
            row, signs = {"n": n, "cycle": name, "met": None}, np.triu(1 - 2 * upset, 1)
            for gap in (0.1, 0.4):
                with warnings.catch_warnings(action="ignore"):
                    table = simulate(matrix=0.5 + gap * (signs - signs.T), trials=200, budget=10**5)
                row[f"uncertified_at_gap_{gap}"] = table.uncertified_rate[0]
            yield row


PARTS = {"speed": speed, "cost": cost, "reference": reference, "plpac": plpac, "cycles": cycles}


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--part", nargs="+", choices=list(PARTS), default=["speed", "cost"])
    for name, choices in {"instance": INSTANCES, "algorithm": ALGORITHMS}.items():
        parser.add_argument(f"--{name}", nargs="+", choices=list(choices), default=list(choices))
    parser.add_argument("--n", nargs="+", type=int, help="sizes for the part `cost`")
    parser.add_argument("--trials", type=int, default=100, help="for the part `cost`")
    options = parser.parse_args()
    tables = [report(f"active-{p}", list(PARTS[p](options)), options.out) for p in options.part]
    sys.exit(0 if options.quick or all(table["met"].dropna().all() for table in tables) else 1)


if __name__ == "__main__":
    main()
