"""The package's shape: who may import whom, and what importing it does."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import syncrank_jax as sr

PACKAGE = Path(sr.__file__).parent
BELOW_EXPERIMENTS = {"ranking", "active", "models", "sync", "metrics", "reference"}
MAY_IMPORT = {
    "cli": {"plots", "experiments", *BELOW_EXPERIMENTS},
    "plots": set(),
    "experiments": BELOW_EXPERIMENTS,
    "ranking": {"sync", "metrics"},
    "active": {"metrics"},
    "models": {"sync"},
    "sync": set(),
    "metrics": set(),
    "reference": set(),
}


def imports(layer):
    files = [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_bytes()))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_point_down(layer):
    used = {path[1] for path in imports(layer) if path[0] == "syncrank_jax"}
    assert used <= MAY_IMPORT[layer] | {layer, "errors", "files", "__version__"}


def test_every_package_has_its_place():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} <= MAY_IMPORT.keys()


def test_the_reference_is_numpy_alone():
    used = {path[0] for path in imports("reference")} - sys.stdlib_module_names
    assert used == {"numpy", "syncrank_jax"}


def test_importing_changes_nothing_and_loads_nothing_heavy(user_environment):
    program = """if True:
        import sys, syncrank_jax as sr, syncrank_jax.cli.main
        assert not {"jax", "pandas", "matplotlib", "numpy"} & set(sys.modules)
        import jax
        settings = dict(jax.config.values)
        sr.gpm, sr.solve_sdp, sr.kendall_tau, sr.spiked_model
        assert not {"pandas", "matplotlib"} & set(sys.modules)
        for name in sr.__all__:
            getattr(sr, name)
        assert settings.items() <= jax.config.values.items()
        jax.config.update("jax_num_cpu_devices", 2)  # refused once a back end has started
    """
    subprocess.run([sys.executable, "-c", program], env=user_environment, check=True)
