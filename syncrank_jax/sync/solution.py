"""What `solve_sdp` returns."""

from typing import NamedTuple

from jax import Array


class SDPSolution(NamedTuple):
    """The result of `solve_sdp`."""

    factor: Array
    """(n, p) complex, with unit rows: `X = factor factor*`. Orthogonal columns, longest first."""
    x: Array
    """(n,) of unit modulus: the first column, rounded and then polished as by `gpm`."""
    objective: Array
    """`tr(CX)`, diagonal included."""
    upper_bound: Array
    """Proved: the optimum is no higher, whether or not `certified`. Infinite for an estimate."""
    rank: Array
    """The number of eigenvalues of X above 1e-4 of the largest, less those still fading."""
    certified: Array
    """Proved: `upper_bound - objective <= gap * max(|objective|, |objective - tr C|)`."""
    tight: Array
    """Proved: the optimum is unique and of rank one, so it is `x x*` and no vector beats x."""
    converged: Array
    """Whether x is stationary and the gap is met: by proof or, if `estimate`, by a search."""
    estimate: Array
    """The operator is too large to factor, so nothing could be proved."""
    x_objective: Array
    """`x* C x`, diagonal included."""
    iterations: Array
    """Steps taken by the factor, one product each; by x alone if rank one was proved at once."""
