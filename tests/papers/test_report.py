"""Verdicts follow the data: made-up tables in which every claim is true, or every one false."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from syncrank_jax.cli.main import app
from syncrank_jax.experiments.papers import run
from syncrank_jax.experiments.papers.plan import BASELINES, RIVALS
from syncrank_jax.experiments.papers.report import all_claims

CONSTANTS = ("C_noise", "C_entry", "kappa_1", "kappa_2", "kappa_3", "C_conv")
RATES = ("eigenvector_ratio", "rho", "proof_rho", "contraction")


def grid(**axes):
    return pd.DataFrame(product(*axes.values()), columns=list(axes))


def made_up(true, error=1e-3):
    cell = {"trials": 1000, "tau_se": error, "unconverged": 0, "tau_theory": 0.9}
    ranks = np.arange(1, 31)
    one = pd.DataFrame({"true_rank": ranks, "predicted_rank": ranks, "angle": -ranks / 10})
    one = one.assign(true_angle=one.angle, angle_sd=0.1, trials=1000, exact_share=true or 0.4)

    two = grid(step=["shifted", "unshifted"], n=[100, 500], snr_db=[-30, -15, 0]).assign(**cell)
    two["tau_mean"] = np.where(two.snr_db < 0, 0.5, 0.95) if true else 0.7 + two.n / 5000

    three = grid(n=[50, 500], c0=[0.3, 0.9, 2.7]).assign(**cell)
    three["tau_mean"] = [0.9, 0.7, 0.5, 0.9, 0.5, 0.5] if true else 0.83

    limits = grid(threshold=["chance", "tight", "exact"], n=[100, 1000, 10_000])
    c0 = limits.n ** (0.0 if true else -0.5)
    limits = limits.assign(c0=c0, c0_se=error * c0, sigma=c0, sigma_se=error * c0, theory=c0)
    limits = limits.assign(trials=9, factor=1, exponent=0, exponent_se=1, estimated=limits.n > 1000)

    proof = grid(quantity=CONSTANTS + RATES, n=[50, 400], c0=[0.1, 0.3])
    mean = 0.2 if true else np.sqrt(proof.n)
    proof = proof.assign(mean=mean, largest=mean, se=error * mean, trials=40, step=2)

    methods = grid(model=["ero", "mun"], estimator=RIVALS, eta=[0.1, 0.5], edge_probability=[1.0])
    lead = 0.1 if true else np.where(methods.eta > 0.3, -0.1, 0.1)  # one lost cell is enough
    methods = methods.assign(n=200, tau_mean=0.9, lead_mean=lead, lead_se=error, **cell)

    active = grid(algorithm=["locate-certify", "iir", *BASELINES], instance=["mnl"], n=[10, 100])
    cost = active.algorithm.map({"locate-certify": 0.1, "iir": 1}).fillna(10)
    mean = cost * active.n * np.log(active.n) if true else active.n**2 / cost
    active = active.assign(comparisons_mean=mean, comparisons_se=error * mean, trials=1000, floor=1)
    active = active.assign(error_rate=0.0 if true else 0.1, uncertified_rate=0.0)
    tables = (one, two, three, proof, limits, methods, active)
    return {step.__name__: table for step, table in zip(run.EXPERIMENTS, tables, strict=True)}


def verdicts(tables):
    return {c.statement: c.verdict for claims in all_claims(tables).values() for c in claims}


@pytest.mark.parametrize(("true", "verdict"), [(True, "holds"), (False, "fails")])
def test_every_claim_can_go_either_way(true, verdict):
    found = verdicts(made_up(true))
    assert len(found) > 30
    assert found == dict.fromkeys(found, verdict)


@pytest.mark.parametrize("true", [True, False])
def test_wide_errors_decide_nothing(true):
    found = verdicts(made_up(true, error=10))
    counted = [name for name in found if name.startswith("Figure 1") or "δ-correct" in name]
    assert {found[name] for name in found.keys() - counted} == {"undecided"}


def test_a_count_that_the_budget_cut_short_can_only_confirm():
    for true, verdict in ((True, "holds"), (False, "undecided")):
        tables = made_up(true)
        tables["active"].loc[tables["active"].algorithm == "lil-ucb", "uncertified_rate"] = 0.5
        assert verdicts(tables)["IIR outperforms lil-ucb"] == verdict


def test_the_command_writes_every_file_that_the_report_links(tmp_path, monkeypatch):
    def fake(name, table):
        def experiment(store):
            return table

        experiment.__name__ = name
        return experiment

    tables = made_up(False)
    monkeypatch.setattr(run, "EXPERIMENTS", [fake(*item) for item in tables.items()])
    result = CliRunner().invoke(app, ["reproduce", "--out", str(tmp_path)], catch_exceptions=False)
    assert f"(fails: {len(verdicts(tables))})" in result.stdout

    report = (tmp_path / "report.md").read_text("utf-8")
    assert "| 0.40 ± 0.02 (1,000 trials) | **fails** |" in report
    links = set(re.findall(r"\]\((.+?)\)", report))
    assert links == {f"{name}.{kind}" for name in tables for kind in ("png", "pdf", "csv")}
    assert all((tmp_path / link).stat().st_size for link in links)
