"""`syncrank reproduce`: every experiment of both papers, with a verdict on each claim."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from syncrank_jax.cli.launch import resumable
from syncrank_jax.files import store_text


def reproduce(
    out: Annotated[
        Path, typer.Option(help="Folder for the report and figures. The same command resumes.")
    ],
    quick: Annotated[
        bool, typer.Option("--quick", help="Run a small version, in under a minute.")
    ] = False,
    seed: Annotated[int, typer.Option(help="Fixes every random draw.")] = 0,
) -> None:
    """Run the experiments of both papers, and report which claims hold.

    The full run takes under 20 minutes on two cores. Start with report.md in the folder.
    """
    from syncrank_jax.experiments.papers.plan import FULL, QUICK
    from syncrank_jax.experiments.papers.report import all_claims, report
    from syncrank_jax.experiments.papers.run import run_experiments
    from syncrank_jax.experiments.papers.store import open_store
    from syncrank_jax.plots.papers import FIGURES

    with resumable(), open_store(out, QUICK if quick else FULL, seed) as store:
        tables = run_experiments(store)
        store_text(store.path / "report.md", report(tables, store.plan, seed))
        for name, table in tables.items():
            FIGURES[name](table, store.path / name)
    verdicts = Counter(claim.verdict for claims in all_claims(tables).values() for claim in claims)
    counts = ", ".join(f"{verdict}: {count}" for verdict, count in verdicts.most_common())
    print(f"Wrote {store.path / 'report.md'} ({counts})")
