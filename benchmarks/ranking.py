"""Time of `rank` beside a bare SciPy least-squares solve, and of a season from the shell."""

import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.sparse.linalg import lsqr
from scipy.stats import kendalltau

import syncrank_jax as sr
from benchmarks.harness import measure, option_parser, report


def random_games(n: int, games: int, outliers: float = 0.0) -> tuple[pd.DataFrame, np.ndarray]:
    random = np.random.default_rng(0)
    truth, a = random.normal(size=n), random.integers(n, size=games)
    b = (a + random.integers(1, n, games)) % n
    margin = truth[a] - truth[b] + random.logistic(size=games)
    margin = np.where(random.random(games) < outliers, random.uniform(-20, 20, games), margin)
    return pd.DataFrame({"item_a": a, "item_b": b, "margin": margin}), truth


def speed_row(n: int, games: int, kind: str, with_evalica: bool) -> dict:
    frame, truth = random_games(n, games, 0.2 if kind == "20% outliers" else 0.0)
    if kind == "wins":
        frame["margin"] = np.sign(frame["margin"])
    a, b, margin = (frame[name].to_numpy() for name in frame)
    entries = np.repeat([1.0, -1.0], games), (np.tile(np.arange(games), 2), np.append(a, b))
    design = scipy.sparse.csr_array(entries, shape=(games, n))  # built outside the clock
    peer, ours = measure(lambda: lsqr(design, margin)[0]), measure(lambda: sr.rank(frame), least=3)
    table = ours.result.table
    row = {
        "items": n,
        "rows": games,
        "data": kind,
        "rank_s": ours.steady,
        "compile_s": ours.compile,
        "lsqr_s": peer.steady,
        "times_lsqr": ours.steady / peer.steady,
        "rank_tau": kendalltau(table["score"], truth[table["item"]]).statistic,
        "lsqr_tau": kendalltau(peer.result, truth).statistic,
    }
    if with_evalica and kind == "wins":
        import evalica

        winners = [evalica.Winner.X if won else evalica.Winner.Y for won in margin > 0]
        started = time.perf_counter()
        scores = evalica.bradley_terry(a.tolist(), b.tolist(), winners).scores
        row["evalica_s"] = time.perf_counter() - started
        row["ratio"] = row["evalica_s"] / ours.steady
        row["evalica_tau"] = kendalltau(scores, truth[scores.index]).statistic
    return row


def shell_rows(sizes: list[tuple[int, int]]) -> list[dict]:
    """Run the command twice on each file: with an empty compilation cache, and again."""
    rows = []
    for n, games in sizes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "games.csv"
            frame = random_games(n, games)[0].round()
            frame[["item_a", "item_b"]] = "team " + frame[["item_a", "item_b"]].astype(str)
            frame.to_csv(path, index=False)
            command = [sys.executable, "-m", "syncrank_jax", "rank", str(path)]
            environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": folder}
            row: dict = {"items": n, "rows": games}
            for run in ("first_s", "again_s"):
                started = time.perf_counter()
                subprocess.run(command, env=environment, check=True, capture_output=True)
                row[run] = time.perf_counter() - started
            rows.append(row)
    return rows


def main() -> None:
    options = option_parser(__doc__).parse_args()
    n, games = (20, 380) if options.quick else (10_000, 1_000_000)
    cases = [(n, games, "margins")]
    if not options.quick:
        report("ranking_shell", shell_rows([(20, 380), (n, games)]), options.out)
        cases += [(n, games, "20% outliers"), (n, games, "wins"), (10 * n, 10 * games, "margins")]
    with_evalica = importlib.util.find_spec("evalica") is not None
    report("ranking_speed", [speed_row(*case, with_evalica) for case in cases], options.out)


if __name__ == "__main__":
    main()
