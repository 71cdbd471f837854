"""Accuracy of the ranking methods: held-out games, synthetic models, upsets and intervals.

The held-out and upset tables need the public data sets; see docs/ranking-accuracy.md.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from scipy.stats import kendalltau

import syncrank_jax as sr
from benchmarks.harness import option_parser, report
from syncrank_jax.ranking.methods import Method
from syncrank_jax.ranking.reading.results import Results
from syncrank_jax.ranking.upsets import count_upsets, net_winners
from syncrank_jax.ranking.validation import games_called, item_scores, splits

RIVALS = "syncrank,least-squares,huber,bradley-terry,syncrank-paper"
SYNTHETIC = [
    *(("ero", 1.0, noise) for noise in (0.4, 0.8)),
    *(("ero", 0.2, noise) for noise in (0.2, 0.6, 0.8)),
    *(("ero", 0.05, noise) for noise in (0.2, 0.4, 0.6)),
    *(("mun", 1.0, 1.0), ("mun", 0.2, 0.5), ("mun", 0.05, 0.5), ("gaussian", 0.05, 0.3)),
]


def net_margins(path: Path) -> Results:
    """These files' weights are summed winning margins, not counts."""
    results = sr.read_results(path)
    return replace(results, margin=results.weight, weight=results.margin, has_margins=True)


def real_sets(folder: Path) -> Iterator[tuple[str, list[Results], tuple[str, ...]]]:
    every = ("as is", "30% random", "3% typos")
    seasons = [*range(2009, 2014), 2023]
    yield "epl", [sr.read_results(folder / f"epl_{y}_{y + 1}.csv") for y in seasons], every
    yield "halo2", [sr.read_results(folder / "halo2_head_to_head.csv")], every
    games = pd.read_csv(folder / "international_results.csv")
    yield "internationals", [sr.read_results(games[games["date"].between("2018", "2026")])], every
    years = (1990, 2000, 2010)
    yield "ncaa", [net_margins(folder / f"gnnrank/ncaa_{year}.csv") for year in years], every
    for name in (
        "llmfao_crowd",
        "gnnrank/faculty_cs",
        "gnnrank/faculty_business",
        "gnnrank/parakeets",
    ):
        yield Path(name).name, [sr.read_results(folder / f"{name}.csv")], every[:1]


def corrupted(results: Results, how: str, random: np.random.Generator) -> Results:
    margin, size = results.margin, len(results.margin)
    if how == "30% random":
        wild = np.round(random.uniform(-1, 1, size) * np.abs(margin).max())
        margin = np.where(random.random(size) < 0.3, wild, margin)
    if how == "3% typos":
        margin = np.where(
            random.random(size) < 0.03, margin * random.choice([-10, 10], size), margin
        )
    return replace(results, margin=margin)


def held_out_rows(folder: Path, methods: list[str], repeats: int) -> Iterator[dict]:
    for name, files, corruptions in real_sets(folder):
        for how in corruptions:
            random, right, games = np.random.default_rng(0), dict.fromkeys(methods, 0.0), 0.0
            for training, held_out in (s for one in files for s in splits(one, 5, repeats, 0)):
                training = corrupted(training, how, random)
                games += held_out.weight[held_out.margin != 0].sum()
                for method in methods:
                    right[method] += games_called(
                        held_out, item_scores(training, Method(method))[0]
                    )
            yield {"data": name, "training": how} | {m: 100 * right[m] / games for m in methods}


def synthetic_frame(model: str, n: int, share: float, noise: float, seed: int) -> tuple:
    draw = sr.mun_model if model == "mun" else sr.ero_model
    a, b, margin, weight, rank = jax.device_get(
        jax.jit(draw, static_argnums=(1, 3))(
            jax.random.key(seed), n, 0.0 if model == "gaussian" else noise, share
        )
    )
    if model == "gaussian":
        margin = margin + np.random.default_rng(seed).normal(0, noise * n, len(margin))
    return sr.read_results((a, b, margin, weight)), rank


def synthetic_rows(methods: list[str], n: int, seeds: int, settings: list) -> Iterator[dict]:
    for model, share, noise in settings:
        taus: dict[str, list[float]] = {method: [] for method in methods}
        for seed in range(seeds if share < 1 else max(seeds // 4, 2)):
            results, rank = synthetic_frame(model, n, share, noise, seed)
            for method in methods:
                scores = item_scores(results, Method(method))[0]
                taus[method].append(kendalltau(scores, -rank[results.items]).statistic)
        row = {"model": model, "edge_probability": share, "noise": noise}
        error = pd.Series(taus[methods[0]]).sem()
        yield row | {method: np.mean(taus[method]) for method in methods} | {"first_se": error}


def upset_rows(folder: Path) -> Iterator[dict]:
    names = (
        "epl",
        "ncaa",
        "halo2",
        "faculty_business",
        "faculty_cs",
        "faculty_history",
        "parakeets",
    )
    for name in names:
        shares = []
        for path in sorted(folder.glob(f"gnnrank/{name}*.csv")):
            results = sr.read_results(path)
            winners = net_winners(results)
            tables = (sr.rank(results, local_search=search).table for search in (False, True))
            places = (table.set_index("item")["rank"][results.items].to_numpy() for table in tables)
            shares.append([count_upsets(winners, -p) / (winners.nnz / 2) for p in places])
        default, searched = np.mean(shares, axis=0)
        yield {"data": name, "syncrank": default, "with_local_search": searched}


def coverage_rows(designs: list[tuple[int, int]], seeds: int) -> Iterator[dict]:
    for n, games in designs:
        for kind in ("margins", "margins, 20% outliers", "wins"):
            covered = []
            for seed in range(seeds):
                random = np.random.default_rng(seed)
                truth, a = random.normal(size=n), random.integers(n, size=n * games // 2)
                b = (a + random.integers(1, n, len(a))) % n
                margin = truth[a] - truth[b] + random.logistic(size=len(a))
                if "outliers" in kind:
                    wild = random.uniform(-20, 20, len(a))
                    margin = np.where(random.random(len(a)) < 0.2, wild, margin)
                data = a, b, np.sign(margin) if kind == "wins" else margin
                table = sr.rank(data, intervals=0.9, seed=seed).table.query("component == 1")
                true = pd.Series(truth[table["item"]] - truth[table["item"]].mean())
                score = true.between(table["score_low"], table["score_high"])
                rank = true.rank(ascending=False).between(table["rank_low"], table["rank_high"])
                covered.append([score.mean(), rank.mean()])
            score, rank = np.mean(covered, axis=0)
            yield {"items": n, "games_each": games, "data": kind, "score": score, "rank": rank}


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    parser.add_argument("--methods", default=RIVALS)
    parser.add_argument("--tables", default="held_out,upsets,synthetic,coverage")
    options = parser.parse_args()
    methods, quick = options.methods.split(","), options.quick
    tables = {
        "synthetic": synthetic_rows(methods[:2], 30, 2, SYNTHETIC[3:4])
        if quick
        else synthetic_rows(methods, 200, 20, SYNTHETIC),
        "coverage": iter([]) if quick else coverage_rows([(20, 38), (60, 8), (60, 30)], 20),
    }
    if options.data:
        tables["held_out"] = held_out_rows(options.data, methods, 1 if quick else 3)
        tables["upsets"] = upset_rows(options.data)
    for name, rows in tables.items():
        if name in options.tables.split(",") and (found := list(rows)):
            report(f"ranking_{name}", found, options.out)


if __name__ == "__main__":
    main()
