"""The usual alternatives to SyncRank, on the same arrays. None forms an n x n matrix."""

import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.ranking.comparisons import Comparisons, Scores, centred, quantile, ratio
from syncrank_jax.ranking.laplacian import fit_margins, solve_laplacian
from syncrank_jax.ranking.logistic import fit_logistic, logistic_start
from syncrank_jax.ranking.refinement import Fit, Prior
from syncrank_jax.ranking.synchronise import margin_unit
from syncrank_jax.sync.eigenvector import leading_eigenvector, solve_eigenvector
from syncrank_jax.sync.iteration import DEFAULT_MAX_ITER
from syncrank_jax.sync.operators import MatrixFree, Sparse
from syncrank_jax.sync.planes import scrambled


def _largest(rows: Comparisons) -> Array:
    """A unit for the margins, whose own squares could overflow."""
    return jnp.where((largest := jnp.max(rows.sizes())) > 0, largest, 1)


def least_squares(rows: Comparisons) -> Scores:
    """Minimise the weighted squared error of the margins."""
    unit = _largest(rows)
    scaled = rows.with_rows(margin=rows.margin / unit)
    scores, converged = fit_margins(scaled, rows.degrees(), ridge=0.0, tol=1e-5)
    return Scores(scores * unit, converged)


def huber(rows: Comparisons) -> Scores:
    """Least squares in which a row's pull stops growing past 1.345 robust standard deviations."""
    unit = margin_unit(rows)
    margin = rows.margin / unit

    def reweight(state: tuple[Scores, Array, Array]) -> tuple[Scores, Array, Array]:
        (scores, _), _, count = state
        residuals = margin - rows.differences(scores)
        limit = jnp.maximum(1.345 * 1.4826 * quantile(jnp.abs(residuals), rows.weight, 0.5), 1e-3)
        trusted = rows.with_rows(
            weight=rows.weight * limit / jnp.maximum(jnp.abs(residuals), limit)
        )
        gradient = centred(rows.net(trusted.weight * residuals), present)
        degrees = trusted.degrees()
        # The ridge only damps the step, where rounding pushes along a component's free mean.
        inverse = ratio(jnp.ones_like(degrees), degrees)
        step, solved = solve_laplacian(trusted, gradient, 1e-6 * degrees, inverse, tol=0.03)
        step = centred(step, present)
        is_moving = jnp.sum(step**2) > 1e-6 * jnp.sum(scores**2)
        return Scores(scores + step, solved & ~is_moving), is_moving, count + 1

    present = rows.degrees() > 0
    start = Scores(jnp.zeros(rows.n, margin.dtype), jnp.bool_(False)), jnp.bool_(True), jnp.int32(0)
    end, _, _ = lax.while_loop(lambda state: state[1] & (state[2] < 1000), reweight, start)
    scores, converged = end
    return Scores(scores * unit, converged)


def springrank(rows: Comparisons) -> Scores:
    """Least squares on wins and losses, with a spring of stiffness 1 from each item to 0."""
    return fit_margins(rows.signs(), rows.degrees(), ridge=1.0, tol=1e-5)


def bradley_terry(rows: Comparisons) -> Fit:
    """Log-odds of winning, with a penalty of a quarter of the squared scores."""
    degrees = rows.degrees()
    prior = Prior(degrees > 0, jnp.ones_like(degrees))
    return fit_logistic(rows, logistic_start(jnp.zeros_like(degrees)), prior)


def rank_centrality(rows: Comparisons) -> Scores:
    """The log of where a walk rests that steps towards winners. Each pair gets one extra draw."""
    pairs = rows.signs().by_pair()
    met = jnp.sign(pairs.weight)
    won = (pairs.weight * (1 + pairs.margin) / 2 + 0.5) / (pairs.weight + 1) * met
    lost = met - won
    outflow = pairs.collect(lost, won)

    def balance(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        # In logarithms, since along a chain the probabilities themselves would overflow.
        scores, _, count = state
        gaps = pairs.differences(scores) * met
        inflow = pairs.collect(won * jnp.exp(-gaps), lost * jnp.exp(gaps))
        change = jnp.where(outflow > 0, jnp.log((1 + ratio(inflow, outflow)) / 2), 0)
        relative = jnp.max(jnp.abs(change)) / jnp.maximum(jnp.max(jnp.abs(scores)), 10)
        return scores + change, relative <= 3e-7, count + 1

    scores, converged, _ = lax.while_loop(
        lambda state: ~state[1] & (state[2] < 20_000),
        balance,
        (jnp.zeros_like(outflow), jnp.bool_(False), jnp.int32(0)),
    )
    return Scores(centred(scores, outflow > 0), converged)


def serialrank(rows: Comparisons) -> Scores:
    """Order by the Fiedler vector of how alike the items' results against third parties are."""
    pairs = rows.by_pair().signs()
    present = (pairs.degrees() > 0).astype(pairs.margin.dtype)
    likeness = _likeness(pairs, present)
    shift = jnp.max(likeness) + 1 - likeness  # the Laplacian, negated and made positive
    operator = MatrixFree(
        _serial_product, (pairs, present, shift), rows.n, lax.complex(shift, shift).dtype
    )
    start = scrambled(rows.n, shift.dtype).re  # the matrix is real, so every iterate stays real
    pair = solve_eigenvector(operator, start, None, DEFAULT_MAX_ITER)
    scores = centred(jnp.real(pair.vector), present > 0)
    return Scores(_oriented(pairs, scores), pair.converged)


def _likeness(pairs: Comparisons, x: Array) -> Array:
    """Return B B^T x, where B is the identity plus the skew-symmetric matrix of results."""

    def skew(vector: Array) -> Array:
        first, second = pairs.ends(vector)
        return pairs.collect(pairs.margin * second, -pairs.margin * first)

    return x - skew(skew(x))


def _serial_product(parameters: tuple[Comparisons, Array, Array], x: Array) -> Array:
    pairs, present, shift = parameters
    real = centred(jnp.real(x), present > 0)
    return centred(_likeness(pairs, real) + shift * real, present > 0)


def svd_rank(rows: Comparisons, *, normalised: bool = False) -> Scores:
    """Read the scores from the top two singular vectors of the matrix of net margins."""
    pairs = rows.by_pair()
    net = pairs.margin / _largest(pairs) * pairs.weight
    present = pairs.degrees() > 0
    ones = present.astype(net.dtype)
    root = jnp.sqrt(pairs.collect(jnp.abs(net), jnp.abs(net))) if normalised else ones
    first, second = pairs.ends(root)
    # For a skew-symmetric C, those vectors are the two parts of the leading eigenvector of iC.
    values = lax.complex(jnp.zeros_like(net), ratio(net, first * second))
    pair = leading_eigenvector(Sparse(pairs.index_a, pairs.index_b, values, rows.n))
    real, imaginary, level = jnp.real(pair.vector), jnp.imag(pair.vector), ratio(ones, root)
    scores = root * (real * jnp.sum(imaginary * level) - imaginary * jnp.sum(real * level))
    scores = _oriented(pairs, centred(scores, present))
    gaps = pairs.differences(scores)
    stretch = ratio(pairs.mean(jnp.abs(pairs.margin)), pairs.mean(jnp.abs(gaps)))
    return Scores(scores * stretch, pair.converged)


def _oriented(pairs: Comparisons, scores: Array) -> Array:
    """Return the scores or their negatives, whichever leaves fewer upsets."""
    agreement = jnp.sum(jnp.sign(pairs.margin) * jnp.sign(pairs.differences(scores)))
    return jnp.where(agreement < 0, -scores, scores)
