"""The report that a referee reads, written from the tables alone."""
# ruff: noqa: RUF001

from collections.abc import Iterable, Sequence

import pandas as pd

from syncrank_jax.experiments.papers import claims
from syncrank_jax.experiments.papers.active import DELTA, FEWEST_TRIALS, SLOW, budget_of
from syncrank_jax.experiments.papers.estimates import ERRORS, Estimate
from syncrank_jax.experiments.papers.plan import PAPER_METHOD, Plan
from syncrank_jax.experiments.papers.spiked import UNSHIFTED_STEPS
from syncrank_jax.experiments.papers.thresholds import NEAR_CHANCE
from syncrank_jax.experiments.resources import describe_machine

_CONSTANTS = {
    "C_noise": "‖W‖₂ / √n",
    "C_entry": "largest angle error / (σ √(ln n / n))",
    "kappa_1": "largest distance to a leave-one-out iterate",
    "kappa_2": "largest ‖Wx‖∞ / √(n ln n)",
    "kappa_3": "largest d(x, z) / √n",
    "rho": "largest ratio of successive steps",
    "C_conv": "last d(x, z) / (σ / √n)",
}


def all_claims(tables: dict[str, pd.DataFrame]) -> dict[str, list[claims.Claim]]:
    """The claims of each paper, under its title."""
    return {
        "A theoretical guarantee for SyncRank": [
            *claims.threshold_claims(tables["thresholds"]),
            *claims.figure1_claims(tables["figure1"]),
            *claims.figure2_claims(tables["figure2"]),
            *claims.figure3_claims(tables["figure3"]),
            *claims.proof_claims(tables["proof"]),
            *claims.method_claims(tables["methods"]),
        ],
        "On sample complexity upper and lower bounds for exact ranking from noisy comparisons": [
            *claims.active_claims(tables["active"])
        ],
    }


def report(tables: dict[str, pd.DataFrame], plan: Plan, seed: int) -> str:
    """The whole of report.md."""
    machine = describe_machine()
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    caution = " It shows that the code works, and is too small to cite." * (plan.name == "quick")
    budgets = "; ".join(f"{name}: {budget_of(name, plan):,}" for name in SLOW)
    parts = [
        "# Which claims hold",
        f"This is the {plan.name} run, with seed {seed}.{caution} Written by {versions}, on "
        f"{machine['device']['kind']}.",
        "Each test is our reading of the claim. The value shown is the case least favourable to "
        f"it, ± one standard error. A claim **holds** if every case passes by {ERRORS} standard "
        "errors, **fails** if any case misses by as much, and is otherwise **undecided**. A "
        "simulation can refute a theorem, but supports it only at the sizes that were run.",
    ]
    for title, judged in all_claims(tables).items():
        rows = [(*claim[:3], f"**{claim.verdict}**") for claim in judged]
        parts += [f"## {title}", _markdown(("Claim", "Test", "Measured", "Verdict"), rows)]
    parts += [
        "## What is not tested",
        "Lemma 4.1 and Theorem 4.9 of the first paper are deterministic, and its probability "
        "1 - O(n⁻²) is too near 1 to measure. It names no real data sets. The second paper's lower "
        "bounds have no constants, so no count could contradict them.",
        "## The model",
        "C = zz* + σW, with W Hermitian and CN(0, 1) off its diagonal. The true angles are evenly "
        "spaced on a half circle, as the paper's embedding (2.2) implies. The SNR is -20 log₁₀ σ, "
        "logarithms are natural, and τ is 1 for the true order and 0.5 for chance. The circle is "
        "cut opposite the estimate's mean, with no look at the truth. The noise levels of one n "
        "share their draws; the trials of a cell are independent.",
        "The paper's step x ← phase(Cx) may never settle under heavy noise, so the figures use a "
        "shifted step that climbs the same objective. The paper's own is used for the proof's "
        f"quantities and, for at most {UNSHIFTED_STEPS} steps, in the rows marked unshifted. "
        + _unconverged(tables),
        *_figure("figure1", "Figure 1", "The first trial, whether or not its order is exact."),
        *_figure("figure2", "Figure 2", "The signal leaves the noise's spectrum at σ = √n."),
        *_figure("figure3", "Figure 3", "Theory gives each angle a variance of σ² / 2n."),
        *_figure(
            "thresholds",
            "Three thresholds",
            f"The noise at which the mean τ falls to {NEAR_CHANCE} (chance), half the SDPs are "
            "tight (tight), and half the orders are exact (exact). Tightness marked as estimated "
            "comes from a search by products, which proves nothing.",
        ),
        _thresholds(tables["thresholds"]),
        *_figure(
            "proof",
            "The proof's constants",
            "Each cell is the mean at the largest n, then the largest value in any trial at any n, "
            "which the paper's constant must exceed. rho is measured along the iterates, so the "
            "rate over the whole region is no smaller. The theorems ask for a small enough c₀, so "
            f"their verdicts use c₀ ≤ {claims.SMALL_C0}.",
        ),
        _constants(tables["proof"]),
        *_figure(
            "methods",
            "SyncRank against other methods",
            f"The verdicts are for `{PAPER_METHOD}`, the published method, paired with each rival "
            "on the same instances. `syncrank` is this library's default, which refines it. "
            "SerialRank and Rank Centrality use only who won, which MUN never reverses.",
        ),
        *_figure(
            "active",
            "Active ranking",
            f"At δ = {DELTA}, with {plan.active_trials} trials a point and a new instance in each. "
            f"The slow baselines get the trials that fit a budget of comparisons for each point "
            f"({budgets}), and stop at the n where {FEWEST_TRIALS} do not. A hollow point had "
            "trials cut short. `plpac-ampr` follows its published description, and needs far fewer "
            "comparisons than the program that the paper's authors ran.",
        ),
    ]
    return "\n\n".join(parts) + "\n"


def _figure(name: str, title: str, caption: str) -> list[str]:
    return [
        f"## {title}",
        f"![{title}]({name}.png)",
        f"{caption} [Table]({name}.csv), [PDF]({name}.pdf).",
    ]


def _markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _unconverged(tables: dict[str, pd.DataFrame]) -> str:
    counts = [
        f"{table['unconverged'].sum():,} in {name}.csv"
        for name, table in tables.items()
        if "unconverged" in table and table["unconverged"].any()
    ]
    return (
        f"Trials that did not converge stay in the means: {', '.join(counts) or 'there are none'}."
    )


def _thresholds(table: pd.DataFrame) -> str:
    rows = [
        (
            row.threshold + " (estimated)" * row.estimated,
            f"{row.n:,}",
            f"{row.trials:,}",
            Estimate(row.sigma, row.sigma_se),
            Estimate(row.c0, row.c0_se),
            Estimate(row.exponent, row.exponent_se),
        )
        for row in table.itertuples()
    ]
    return _markdown(("Threshold", "n", "Trials", "σ", "c₀", "Fitted exponent of n in σ"), rows)


def _constants(table: pd.DataFrame) -> str:
    def cell(rows: pd.DataFrame) -> str:
        if rows.empty:
            return "not measured"
        last = rows.loc[rows["n"].idxmax()]
        return f"{Estimate(last['mean'], last['se'])}; {rows['largest'].max():.3g}"

    levels = dict(list(table.groupby("c0")))
    rows = [
        (name, meaning, *(cell(level[level["quantity"] == name]) for level in levels.values()))
        for name, meaning in _CONSTANTS.items()
    ]
    return _markdown(("Constant", "Measured as", *(f"c₀ = {c0:g}" for c0 in levels)), rows)
