import subprocess
import sys

import jax
import pytest

from tests.embedding.quick import QUICK_FLAGS


@pytest.fixture
def strict():
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        yield


@pytest.fixture
def python(user_environment, tmp_path):
    """Run Python in the test's own folder, with warnings as errors, and return what it prints."""

    def run(*arguments):
        done = subprocess.run(
            [sys.executable, "-W", "error", *map(str, arguments)],
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env={**user_environment, "XLA_FLAGS": QUICK_FLAGS},
            timeout=900,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
