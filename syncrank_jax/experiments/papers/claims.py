"""Each claim of the papers as a test on a table. No verdict is written down in advance."""
# ruff: noqa: RUF001

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from syncrank_jax.experiments.papers.active import DELTA
from syncrank_jax.experiments.papers.estimates import Estimate, every, power_law, share
from syncrank_jax.experiments.papers.plan import BASELINES, RIVALS
from syncrank_jax.experiments.papers.thresholds import NEAR_CHANCE

_SAME_SCALING = 0.03  # an exponent; a factor of sqrt(ln n) would add 0.05 to 0.1 at these sizes
_BOUNDED = 0.1  # the largest exponent of n that still counts as a constant
_N_LOG_N = 0.15  # an exponent; a factor of ln n would add about 0.3 at these sizes
SMALL_C0 = 0.3  # the theorems are for a small enough c0; the paper calls this one subcritical


class Claim(NamedTuple):
    statement: str
    test: str
    measured: str
    verdict: str


def judge(
    statement: str,
    test: str,
    cases: dict[str, Estimate],
    low: float = -math.inf,
    high: float = math.inf,
) -> Claim:
    """The claim that every case lies between the bounds, with the case that is worst for it."""
    verdicts = {label: case.within(low, high) for label, case in cases.items()}
    verdict = every(verdicts.values())

    def room(label: str) -> float:
        value = cases[label].value
        return -math.inf if math.isnan(value) else min(value - low, high - value)

    bounds = " and ".join(
        f"{side} {bound:g}"
        for side, bound in (("above", low), ("below", high))
        if math.isfinite(bound)
    )
    measured = "not measured"
    if cases:
        worst = min((label for label in cases if verdicts[label] == verdict), key=room)
        measured = f"{cases[worst]} ({worst})"
    return Claim(statement, f"{test} is {bounds}", measured, verdict)


def _cases(rows: pd.DataFrame, prefix: str, label: str) -> dict[str, Estimate]:
    return {
        label.format(**row): Estimate(row[f"{prefix}mean"], row[f"{prefix}se"])
        for row in rows.to_dict("records")
    }


def _span(rows: pd.DataFrame) -> str:
    return "n = " + " to ".join(f"{n:,}" for n in rows["n"].agg(["min", "max"]).unique())


def figure1_claims(table: pd.DataFrame) -> Iterator[Claim]:
    trials = table["trials"].iloc[0]
    cases = {f"{trials:,} trials": share(table["exact_share"].iloc[0], trials)}
    statement = "Figure 1: at n = 30 and 10 dB, the exact order is guaranteed"
    yield judge(statement, "the share of exact orders", cases, low=0.9)


def figure2_claims(table: pd.DataFrame) -> Iterator[Claim]:
    cells, label = table[table["step"] == "shifted"], "n = {n}, {snr_db:.3g} dB"
    clear = _cases(cells[cells["snr_db"] >= 0], "tau_", label)
    yield judge("Figure 2: τ > 0.9 at 0 dB and above", "τ in each such cell", clear, low=0.9)

    for step, rows in table.groupby("step", sort=False):
        note = "" if step == "shifted" else " (by the paper's unshifted step)"
        spreads = {}
        for snr_db, level in rows.groupby("snr_db"):
            ends = level.sort_values("tau_mean").iloc[[0, -1]]
            spread = Estimate(np.ptp(ends["tau_mean"].to_numpy()), math.hypot(*ends["tau_se"]))
            spreads[f"{snr_db:.3g} dB"] = spread
        statement = f"Figure 2: at a given SNR, τ varies by under 0.03 with n{note}"
        yield judge(statement, "the range of τ at each SNR", spreads, high=0.03)

        # Levels of one n share their noise, so errors interpolate as the means do.
        at_20_db = {
            f"n = {n}": Estimate(
                *(np.interp(-20, c["snr_db"], c[k]) for k in ("tau_mean", "tau_se"))
            )
            for n, c in rows.sort_values("snr_db").groupby("n")
        }
        statement = f"Figure 2: τ falls to about 0.5 at -20 dB, whatever n is{note}"
        yield judge(statement, "τ at -20 dB for each n", at_20_db, high=NEAR_CHANCE)


def figure3_claims(table: pd.DataFrame) -> Iterator[Claim]:
    for statement, condition, low, high in (
        ("c₀ ≤ 0.3 keeps τ > 0.85", "c0 <= 0.3", 0.85, math.inf),
        ("at c₀ = 0.9, τ is about 0.7 for n < 100", "c0 == 0.9 and n < 100", 0.6, 0.8),
        ("at c₀ = 0.9, τ nears 0.5 for n > 300", "c0 == 0.9 and n > 300", -math.inf, NEAR_CHANCE),
        ("c₀ ≥ 2.7 gives τ of about 0.5", "c0 >= 2.7", -math.inf, NEAR_CHANCE),
    ):
        cases = _cases(table.query(condition), "tau_", "n = {n:,.0f}, c₀ = {c0:g}")
        yield judge(f"Figure 3: {statement}", "τ in each such cell", cases, low, high)


def threshold_claims(table: pd.DataFrame) -> Iterator[Claim]:
    def exponent(name: str) -> dict[str, Estimate]:
        rows = table[table["threshold"] == name].dropna(subset="c0")
        return {_span(rows): power_law(rows["n"], rows["c0"], rows["c0_se"])[1]}

    test = "the exponent of n in the c₀ at which "
    yield judge(
        "Theorem 2.1: for some constant c₀, the SDP is tight if σ ≤ c₀ √(n / log n)",
        test + "half the trials are tight",
        exponent("tight"),
        low=-_SAME_SCALING,
    )
    yield judge(
        "Abstract: below that threshold, the ranking is exact",
        test + "half the orders are exact",
        exponent("exact"),
        low=-_SAME_SCALING,
    )
    yield judge(
        "Section 3: τ breaks down at a noise level that scales as √(n / log n)",
        test + f"τ falls to {NEAR_CHANCE}",
        exponent("chance"),
        -_SAME_SCALING,
        _SAME_SCALING,
    )


def proof_claims(table: pd.DataFrame) -> Iterator[Claim]:
    small, label = table[table["c0"] <= SMALL_C0], "n = {n}, c₀ = {c0:g}"

    def rows_of(quantity: str) -> pd.DataFrame:
        return small[small["quantity"] == quantity]

    def bounded(statement: str, quantity: str) -> Claim:
        exponents = {
            f"c₀ = {c0:g}, {_span(rows)}": power_law(rows["n"], rows["mean"], rows["se"])[1]
            for c0, rows in rows_of(quantity).groupby("c0")
        }
        return judge(statement, f"the exponent of n in {quantity}", exponents, high=_BOUNDED)

    def below(statement: str, test: str, quantity: str, high: float) -> Claim:
        return judge(statement, test, _cases(rows_of(quantity), "", label), high=high)

    yield bounded("Lemma 4.2: ‖W‖₂ ≤ C_noise √n", "C_noise")
    ratios = rows_of("eigenvector_ratio")
    yield judge(
        "Lemma 4.3: the eigenvector is within √2 σ ‖Wz‖₂ / (n - σ‖W‖₂) of z",
        "the largest distance in any trial, over the bound,",
        _cases(
            ratios.assign(mean=ratios["largest"], se=ratios["se"] * ratios["trials"] ** 0.5),
            "",
            label,
        ),
        high=1,
    )
    yield bounded("Lemma 4.4: each angle is within C_entry σ √(log n / n)", "C_entry")
    ratio = "the mean of each trial's largest ratio of successive steps"
    yield below("Theorem 4.5: the iteration contracts", ratio, "rho", 1)
    yield below(
        "Its proof: (1 + σ‖W‖₂/n) / (1 - η) is below 1 for small c₀",
        "the numerator (the denominator is under 1)",
        "proof_rho",
        1,
    )
    yield bounded("Theorem 4.6: each leave-one-out sequence stays within kappa_1", "kappa_1")
    yield bounded("Theorem 4.6: ‖Wx‖∞ ≤ kappa_2 √(n log n)", "kappa_2")
    yield bounded("Theorem 4.6: d(x, z) ≤ kappa_3 √n", "kappa_3")
    yield bounded("Theorem 4.7: d(x, z) falls to C_conv σ / √n", "C_conv")
    yield below("Theorem 4.8: each step is at most half the last", ratio, "rho", 0.5)


def method_claims(table: pd.DataFrame) -> Iterator[Claim]:
    label = "η = {eta:g}, edge probability {edge_probability:g}"
    for model, rows in table.groupby("model"):
        for rival in RIVALS:
            leads = _cases(rows[rows["estimator"] == rival], "lead_", label)
            statement = f"Conclusion: SyncRank consistently beats {rival} under {model.upper()}"
            yield judge(statement, "its lead in τ in each cell", leads, low=0)


def active_claims(table: pd.DataFrame) -> Iterator[Claim]:
    iir = table[table["algorithm"] == "iir"]
    for rival in BASELINES:
        ratios = _ratios(table[table["algorithm"] == rival], iir)
        yield judge(
            f"IIR outperforms {rival}",
            "the ratio of its comparisons to IIR's at each point",
            ratios,
            1,
        )

    exponents = {}
    for instance, rows in iir.groupby("instance"):
        n, scale = rows["n"], rows["n"] * np.log(rows["n"])
        fit = power_law(n, rows["comparisons_mean"] / scale, rows["comparisons_se"] / scale)
        exponents[f"{instance}, {_span(rows)}"] = fit[1]
    test = "the exponent of n in its comparisons over n ln n"
    yield judge("IIR's cost scales as n log n", test, exponents, -_N_LOG_N, _N_LOG_N)

    trials = iir["trials"].sum()
    failures = (iir["error_rate"] + iir["uncertified_rate"]) @ iir["trials"]
    cases = {f"{trials:,} trials": share(failures / trials, trials)}
    test = "its share of wrong or missing orders"
    yield judge(f"IIR is δ-correct, at δ = {DELTA}", test, cases, high=DELTA)

    ratios = _ratios(iir, table[table["algorithm"] == "locate-certify"])
    statement = "Not the paper's: Locate-Certify outperforms IIR"
    yield judge(statement, "the ratio of IIR's comparisons to its own at each point", ratios, low=1)


def _ratios(above: pd.DataFrame, below: pd.DataFrame) -> dict[str, Estimate]:
    ratios = {}
    for row in above.merge(below, on=["instance", "n"]).itertuples():
        ratio = row.comparisons_mean_x / row.comparisons_mean_y
        error = math.hypot(row.comparisons_se_x, ratio * row.comparisons_se_y)
        if row.uncertified_rate_y or (row.uncertified_rate_x and ratio < 1):
            ratio = math.nan  # a mean that a budget cut short is too low, and so proves nothing
        ratios[f"{row.instance}, n = {row.n}"] = Estimate(ratio, error / row.comparisons_mean_y)
    return ratios
