import pytest
from scipy import linalg  # noqa: F401  (loads the BLAS that JAX's factorisations use)
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def one_blas_thread():
    """Beside other busy processes, LAPACK's threads spend their time waiting for each other."""
    with threadpool_limits(1, "blas"):
        yield
