"""Speed of ranking: each method beside its best peer, and a million rows."""

import importlib.util
from functools import cache, partial

import jax
import numpy as np
import pandas as pd
from scipy.sparse.linalg import lsqr
from scipy.stats import kendalltau

import syncrank_jax as sr
from benchmarks.harness import measure, option_parser, report
from benchmarks.ranking_peers import PEERS, design_matrix

EQUAL_TAU = 0.01  # how far behind the peer we may be, for the times to be compared


def random_games(n: int, games: int, outliers: float = 0.0) -> tuple[pd.DataFrame, np.ndarray]:
    random = np.random.default_rng(0)
    truth, a = random.normal(size=n), random.integers(n, size=games)
    b = (a + random.integers(1, n, games)) % n
    margin = truth[a] - truth[b] + random.logistic(size=games)
    margin = np.where(random.random(games) < outliers, random.uniform(-20, 20, games), margin)
    return pd.DataFrame({"item_a": a, "item_b": b, "margin": margin}), truth


def tau(scores, truth):
    return kendalltau(scores, truth).statistic


@cache
def timed_peer(peer, n, games):
    frame, _ = random_games(n, games)
    columns = (frame[name].to_numpy() for name in frame)
    return measure(partial(peer, *columns, n), seconds=0.1)


def method_row(method, n, games):
    """`score_items` does a peer's job, arrays to scores. `rank` also checks and tabulates."""
    frame, truth = random_games(n, games)
    a, b, margin = (frame[name].to_numpy() for name in frame)
    win_loss = method == "syncrank"  # its peers see only who won

    def from_arrays():
        columns = a.astype(np.int32), b.astype(np.int32), margin.astype(np.float32)
        rows = sr.Comparisons(*columns, np.ones(games, np.float32), n)
        return jax.device_get(sr.score_items(rows, method, win_loss=win_loss).scores)

    whole = measure(lambda: sr.rank(frame, method, signs=win_loss), seconds=0.1)
    ours = measure(from_arrays, seconds=0.1)
    row = {"method": method, "items": n, "rows": games, "rank_first_s": whole.first}
    row |= {"rank_s": whole.steady, "score_items_s": ours.steady, "tau": tau(ours.result, truth)}
    peers = [one for one in PEERS[method] if importlib.util.find_spec(one.__name__.split("_")[0])]
    if peers:
        best = min(peers, key=lambda peer: timed_peer(peer, n, games).steady)
        peer = timed_peer(best, n, games)
        row |= {"peer": best.__name__, "peer_s": peer.steady, "peer_tau": tau(peer.result, truth)}
        if row["tau"] >= row["peer_tau"] - EQUAL_TAU:
            row["ratio"] = peer.steady / ours.steady
    return row


def default_row(n, games, kind):
    """`rank` beside a bare `lsqr`, which does less: a yardstick, not a peer."""
    frame, truth = random_games(n, games, 0.2 if kind == "20% outliers" else 0.0)
    if kind == "wins":
        frame["margin"] = np.sign(frame["margin"])
    a, b, margin = (frame[name].to_numpy() for name in frame)
    design = design_matrix(a, b, n)  # built outside the clock
    bare, ours = measure(lambda: lsqr(design, margin)[0]), measure(lambda: sr.rank(frame), least=2)
    table = ours.result.table
    return {
        "items": n,
        "rows": games,
        "data": kind,
        "rank_s": ours.steady,
        "compile_s": ours.compile,
        "lsqr_s": bare.steady,
        "times_lsqr": ours.steady / bare.steady,
        "rank_tau": tau(table["score"], truth[table["item"]]),
        "lsqr_tau": tau(bare.result, truth),
    }


def main():
    million = 10_000, 1_000_000
    parts = {
        "methods": (
            method_row,
            [(m, *size) for size in [(37, 900), (1700, 230_000)] for m in PEERS],
        ),
        "default": (
            default_row,
            [(*million, kind) for kind in ("margins", "20% outliers", "wins")]
            + [(100_000, 10_000_000, "margins")],
        ),
    }
    parser = option_parser(__doc__)
    parser.add_argument("--part", nargs="+", choices=list(parts), default=list(parts))
    options = parser.parse_args()
    if options.quick:
        parts = {
            "methods": (method_row, [("least-squares", 20, 380)]),
            "default": (default_row, [(20, 380, "margins")]),
        }
    for name, (row, cases) in parts.items():
        if name in options.part:
            report(f"ranking_{name}", [row(*case) for case in cases], options.out)


if __name__ == "__main__":
    main()
