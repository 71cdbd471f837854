"""Every public array function lowers for CUDA and TPU, to a program that suits them."""

import inspect
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import syncrank_jax as sr
from syncrank_jax.experiments.spiked_sweep import SpikedSweep

N = 8
KEY = jax.eval_shape(lambda: jax.random.key(0))
MATRIX, PHASES = np.zeros((N, N), "c8"), np.zeros(N, "c8")
CHANCES, REALS, INDICES = np.zeros((N, N), "f4"), np.zeros(N, "f4"), np.zeros(N, "i4")
LONG = np.zeros(2000, "f4")  # long vectors take another path through the metrics
ROWS = sr.Comparisons(INDICES, INDICES, REALS, REALS, n=N)
OPERATORS = [MATRIX, sr.Sparse(INDICES, INDICES, PHASES, N), sr.MatrixFree(jnp.matmul, MATRIX, N)]

# They take or return tables, files or figures. Any other public function must be listed below.
HOST_FUNCTIONS = {
    "aggregate",
    "aggregate_lists",
    "compare_methods",
    "load_sweep",
    "rank",
    "read_results",
    "run_trials",
    "simulate_active",
    "sweep",
    "trial_key",
}


def with_gradient(solve):
    """The solver and its derivative in both modes, in one program."""

    def program(argument):
        def loss(t):
            result = solve(jax.tree.map(lambda a: a if a.dtype == "i4" else a * t, argument))
            return sum(jnp.sum(leaf.real) for leaf in result if leaf.dtype.kind in "fc")

        one = np.float32(1)
        _, linear = jax.linearize(loss, one)
        return linear(one), jax.grad(linear)(one)

    return program


def scores(margin):
    return sr.differentiable_scores(INDICES, INDICES, margin, n=N)


def case(name, *arguments, **options):
    return name, lambda *arrays: getattr(sr, name)(*arrays, **options), arguments


CASES = [
    *(("leading_eigenvector", with_gradient(sr.leading_eigenvector), (c,)) for c in OPERATORS),
    ("gpm", with_gradient(sr.gpm), (MATRIX,)),
    case("gpm", MATRIX.real, momentum=False),
    ("solve_sdp", with_gradient(sr.solve_sdp), (MATRIX,)),
    case("solve_sdp", OPERATORS[1]),
    case("certify", MATRIX, PHASES),
    case("certify", OPERATORS[2], PHASES, matrix_free=True),
    ("differentiable_scores", with_gradient(scores), (REALS,)),
    *(case("score_items", ROWS, method=method) for method in sr.METHODS),
    case("score_items", ROWS, win_loss=True),
    case("leave_one_out_iterates", MATRIX, PHASES),
    case("proof_quantities", MATRIX, PHASES, sigma=1.0),
    case("spiked_model", KEY, n=N, sigma=1.0),
    case("ero_model", KEY, n=N, noise=0.1, edge_probability=0.5),
    case("mun_model", KEY, n=N, noise=0.1),
    case("preference_matrix", KEY, instance="random", n=N),
    *(case(name, PHASES) for name in ("phase_scores", "phases_to_ranks")),
    *(case(name, PHASES, PHASES) for name in ("max_angle_error", "overlap", "phase_distance")),
    *(case(name, INDICES, INDICES) for name in ("exact_recovery", "max_displacement")),
    *(case("scores_to_ranks", vector) for vector in (REALS, LONG)),
    *(case("kendall_tau", vector, vector) for vector in (REALS, LONG)),
    *(
        case(name, KEY, CHANCES)
        for name in ("active_ranking", "iir", "locate_certify", "plpac_ampr", "probe_rank")
    ),
    case("known_gap_asymptote", n=N, gap=0.1),
    case("binary_search", KEY, CHANCES, test="kl-lucb"),
    *(
        case(name, CHANCES)
        for name in (
            "adjacent_floor",
            "iir_upper_bound_shape",
            "lower_bound_shape",
            "mnl_lower_bound_shape",
        )
    ),
]


@pytest.fixture(scope="module", autouse=True)
def accelerator_path():
    """Some loops take their shape from the default back end, so pretend that it is a GPU."""
    jax.clear_caches()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jax, "default_backend", lambda: "gpu")
        yield
    jax.clear_caches()


def faults(function, *arguments):
    """What an accelerator would refuse, or do slowly or inexactly."""
    try:
        lowered = jax.jit(function).trace(*arguments).lower(lowering_platforms=("cuda", "tpu"))
    except NotImplementedError as error:  # a Python callback cannot lower for two platforms at once
        return {"host callback" if "callback" in str(error) else str(error)}
    found, x64 = set(), jax.config.jax_enable_x64
    for line in lowered.as_text().splitlines():
        if re.search(r"callback|stablehlo\.(send|recv|infeed|outfeed)", line):
            found.add("host callback")
        # A Python number is a 64-bit scalar for a moment if those are enabled.
        if re.search(r"tensor<[^>]*x(complex<)?f64" if x64 else r"f64>", line):
            found.add("64-bit arithmetic")
        is_product = re.search(r"stablehlo\.(dot_general|dot|convolution)\b", line)
        if is_product and line.count("HIGHEST") != 2:
            found.add("product below the highest precision")
    return found


@pytest.mark.parametrize(("name", "function", "arguments"), CASES, ids=[name for name, *_ in CASES])
def test_it_lowers_for_cuda_and_tpu_without_a_fault(name, function, arguments):
    assert faults(function, *arguments) == set()


@pytest.mark.parametrize("solve", [sr.leading_eigenvector, sr.gpm, sr.solve_sdp, scores])
def test_single_precision_stays_single_where_double_is_enabled(solve):
    with jax.enable_x64(True):
        assert faults(with_gradient(solve), REALS if solve is scores else MATRIX) == set()


def test_no_public_array_function_is_left_out():
    functions = {
        name
        for name in sr.__all__
        if callable(value := getattr(sr, name)) and not inspect.isclass(value)
    }
    array_functions = {name for name in functions - HOST_FUNCTIONS if not name.startswith("plot_")}
    assert array_functions == {name for name, *_ in CASES}


def test_the_check_finds_each_fault():
    assert faults(lambda c: c @ c, MATRIX) == {"product below the highest precision"}
    with jax.enable_x64(True):
        assert faults(lambda x: x.astype("f8").sum(), REALS) == {"64-bit arithmetic"}
    assert faults(lambda x: jax.pure_callback(np.sin, x, x), REALS) == {"host callback"}


@pytest.mark.parametrize("settings", [{"certify": True}, {"noise": "lazy"}])
def test_a_sweeps_trial_lowers_too(settings):
    (batch,) = SpikedSweep(**settings).batches(200, np.linspace(1, 1.1, 9).tolist())
    assert faults(batch.trial, jax.random.key(0), *batch.args) == set()
