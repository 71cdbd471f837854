"""How large each experiment is, in the full run and in the quick one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    """Every size costs a compilation, and so does every number of noise levels above eight."""

    name: str
    trials: int  # in a cell of Figures 2 and 3
    figure2_sizes: tuple[int, ...]
    figure2_levels: int
    unshifted_sizes: tuple[int, ...]  # where Figure 2 is checked with the paper's own step
    figure3_sizes: tuple[int, ...]
    certify_everywhere: bool  # slower trials, but one program for each size
    threshold_trials: dict[str, dict[int, int]]  # for each threshold and n
    proof_sizes: tuple[int, ...]
    proof_trials: int
    methods: tuple[str, ...]
    method_size: int
    method_trials: int
    edge_probabilities: tuple[float, ...]
    active_algorithms: tuple[str, ...]
    active_sizes: tuple[int, ...]
    active_trials: int
    active_budget: int  # comparisons for one point of a slow baseline


PAPER_METHOD = "syncrank-paper"
RIVALS = ("serialrank", "rank-centrality", "least-squares")
BASELINES = ("hoeffding-lucb", "kl-lucb", "lil-ucb", "active-ranking", "plpac-ampr")

FULL = Plan(
    name="full",
    trials=200,
    figure2_sizes=tuple(range(100, 501, 50)),
    figure2_levels=50,
    unshifted_sizes=(100, 500),
    figure3_sizes=(30, 50, 100, 300, 500, 1000),
    certify_everywhere=False,
    threshold_trials={
        "chance": {100: 1000, 300: 300, 1000: 60, 3000: 10},
        "tight": {100: 400, 300: 100, 1000: 30, 10_000: 20, 100_000: 6},
        "exact": {100: 1000, 1000: 200, 10_000: 100, 100_000: 30, 1_000_000: 8},
    },
    proof_sizes=(50, 100, 200, 400),
    proof_trials=40,
    methods=(PAPER_METHOD, *RIVALS, "syncrank"),
    method_size=200,
    method_trials=40,
    edge_probabilities=(1.0, 0.1),
    active_algorithms=("locate-certify", "iir", *BASELINES),
    active_sizes=(10, 20, 50, 100),
    active_trials=100,
    active_budget=60_000_000,
)
QUICK = Plan(
    name="quick",
    trials=20,
    figure2_sizes=(100, 200),
    figure2_levels=8,
    unshifted_sizes=(),
    figure3_sizes=(100, 200),
    certify_everywhere=True,
    threshold_trials={name: {100: 40, 200: 20} for name in ("chance", "tight", "exact")},
    proof_sizes=(50,),
    proof_trials=20,
    methods=(PAPER_METHOD, *RIVALS),
    method_size=60,
    method_trials=20,
    edge_probabilities=(1.0,),
    active_algorithms=("locate-certify", "iir", "hoeffding-lucb"),
    active_sizes=(10,),
    active_trials=20,
    active_budget=FULL.active_budget,
)
