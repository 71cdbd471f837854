"""Locate-Certify: find a likely order, then test only its adjacent pairs on new data.

`ask` and `tell` step through the stages' rule one batch at a time. `run` follows the same rule
with a compiled judge, and keeps the n-by-n arrays out of its innermost loop.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from syncrank_jax.active import draws, evidence
from syncrank_jax.active.certify import CERTIFYING
from syncrank_jax.active.cycles import CHECKING_CYCLES
from syncrank_jax.active.locate import INSERTION, SURVEYING
from syncrank_jax.active.outcome import DEFAULT_BUDGET, Outcome, ranker_inputs
from syncrank_jax.active.state import CHECK_CYCLES, DONE, INSERT, POLISH, Panel, Stage, State
from syncrank_jax.errors import InputError

_SHORT_BATCH = 32  # up to this many repeats, coin flips are cheaper than a binomial draw


class Request(NamedTuple):
    """Compare `first[k]` with `second[k]`, `repeats[k]` times. Many repeats are zero."""

    first: Array
    second: Array
    repeats: Array


@partial(jax.jit, static_argnames="n")
def init(n: int, delta: ArrayLike, budget: ArrayLike, start: ArrayLike | None = None) -> State:
    """The state before any comparison. Given an order to `start` from, locating is skipped."""
    zero = jnp.int32(0)
    return State(
        stage=jnp.int32(INSERT if start is None else POLISH),
        order=jnp.asarray(jnp.arange(n) if start is None else start, jnp.int32),
        wins=jnp.zeros((n, n), jnp.int32),
        prior=jnp.asarray(evidence.BASE_PRIOR),
        delta=jnp.asarray(delta, jnp.float32),
        budget=jnp.asarray(budget, jnp.int32),
        spent=zero,
        began=zero,
        placed=jnp.int32(1),
        log_weights=jnp.asarray(evidence.UNFITTED),
        surveys=zero,
        surveyed=zero,
        shift=zero,
        margins=jnp.full(n, 1.7 * jnp.log(jnp.float32(n)) - 1.1),
        log_opening=jnp.full((n, n), jnp.inf, jnp.float32),
        tests=zero,
    )


def _in_later_stage(member: str) -> Callable:
    def dispatch(state: State, *inputs: object) -> object:
        stages = (SURVEYING, CERTIFYING, CHECKING_CYCLES)
        index = jnp.where(state.stage == CHECK_CYCLES, 2, jnp.minimum(state.stage, POLISH) - 1)
        return lax.switch(index, [partial(getattr(s, member), state, *inputs) for s in stages])

    return dispatch


# All stages but insertion compare a whole panel at once. As one, they share what is compiled.
_LATER = Stage(*map(_in_later_stage, Stage._fields))


def _running(state: State) -> Array:
    # The answers that use up the budget are still acted on.
    return (state.stage != DONE) & (state.began < state.budget)


def _panel(stage: Stage, state: State) -> Panel:
    first, second = stage.pairs(state)
    won, lost = state.wins[first, second], state.wins[second, first]
    return Panel(first, second, won, lost, evidence.weigh(state.prior, won, lost))


def _plan(stage: Stage, state: State, panel: Panel, judges: int) -> tuple[Array, Array]:
    """The stage's plan, cut to what is left of the budget."""
    chosen, repeats = stage.plan(state, panel, judges)
    earlier = jnp.cumsum(repeats) - repeats
    return chosen, jnp.clip(state.budget - state.spent - earlier, 0, repeats)


def _advance(stage: Stage, state: State, panel: Panel) -> State:
    return stage.advance(state, panel)._replace(began=state.spent)


@partial(jax.jit, static_argnames="judges")
def ask(state: State, judges: int = 1) -> tuple[State, Request]:
    """The next batch, which is empty at the end. `tell` all of it before asking again."""

    def attempt(stage: Stage, state: State) -> tuple[State, Request]:
        panel = _panel(stage, state)
        chosen, repeats = _plan(stage, state, panel, judges)
        request = Request(
            panel.first, panel.second, jnp.zeros_like(panel.won).at[chosen].add(repeats)
        )
        return lax.cond(
            repeats.any(), lambda: state, lambda: _advance(stage, state, panel)
        ), request

    attempts = partial(attempt, INSERTION), partial(attempt, _LATER)
    nothing = jnp.zeros_like(state.order)
    return lax.while_loop(
        lambda carry: _running(carry[0]) & ~carry[1].repeats.any(),
        lambda carry: lax.cond(carry[0].stage == INSERT, *attempts, carry[0]),
        (state, Request(nothing, nothing, nothing)),
    )


@jax.jit
def tell(state: State, request: Request, wins: Array) -> State:
    """Record that `request.first[k]` won `wins[k]` of its comparisons."""
    first, second, repeats = request
    tally = state.wins.at[first, second].add(wins).at[second, first].add(repeats - wins)
    return state._replace(wins=tally, spent=state.spent + repeats.sum(dtype=jnp.int32))


def result(state: State) -> Outcome:
    """The best order so far, and whether it is certified."""
    return Outcome(state.order, state.spent, state.stage == DONE)


def run(state: State, judge: Callable[[Array, Request], Array]) -> State:
    """Follow the rule to its end. `judge(spent, request)` returns the first items' wins."""

    def work_through_panel(stage: Stage, state: State) -> State:
        def compare(carry: tuple[Panel, Array, Array]) -> tuple[Panel, Array, Array]:
            panel, spent, _ = carry
            chosen, repeats = _plan(stage, state._replace(spent=spent), panel, 1)
            wins = judge(spent, Request(panel.first[chosen], panel.second[chosen], repeats))
            won, lost = panel.won[chosen] + wins, panel.lost[chosen] + repeats - wins
            fresh = (won, lost, evidence.weigh(state.prior, won, lost))
            if len(chosen) == 1:
                fresh = jax.tree.map(
                    lambda old, new: lax.dynamic_update_slice(old, new, (chosen[0],)),
                    (panel.won, panel.lost, panel.evidence),
                    fresh,
                )
            asked = repeats.sum(dtype=jnp.int32)
            return Panel(panel.first, panel.second, *fresh), spent + asked, asked > 0

        panel = _panel(stage, state)
        start = (panel, state.spent, jnp.array(True))
        end, *_ = lax.while_loop(lambda carry: carry[2], compare, start)
        wins, losses = end.won - panel.won, end.lost - panel.lost
        return _advance(
            stage, tell(state, Request(end.first, end.second, wins + losses), wins), end
        )

    def sweep(state: State) -> State:
        # Loops in place of a branch: under vmap, a branch would run both at every step.
        for stage, test in ((INSERTION, jnp.equal), (_LATER, jnp.not_equal)):
            in_stage = partial(lambda test, s: _running(s) & test(s.stage, INSERT), test)
            state = lax.while_loop(in_stage, partial(work_through_panel, stage), state)
        return state

    return lax.while_loop(_running, sweep, state)


def simulated_judge(key: Array, p: Array) -> Callable[[Array, Request], Array]:
    """A judge for `run` that lets i beat j with probability `p[i, j]`."""

    def judge(spent: Array, request: Request) -> Array:
        chance, repeats = p[request.first, request.second], request.repeats

        def flip_coins() -> Array:
            luck = draws.uniform(key, spent, (len(chance), _SHORT_BATCH))
            used = jnp.arange(_SHORT_BATCH, dtype=jnp.int32)[None] < repeats[:, None]
            return (used & (luck < chance[:, None])).sum(axis=1, dtype=jnp.int32)

        short = repeats.max() <= _SHORT_BATCH
        return lax.cond(short, flip_coins, lambda: draws.binomial(key, spent, repeats, chance))

    return judge


@jax.jit
def locate_certify(
    key: Array,
    p: ArrayLike,
    delta: ArrayLike = 0.01,
    budget: ArrayLike = DEFAULT_BUDGET,
    start: ArrayLike | None = None,
) -> Outcome:
    """Simulate Locate-Certify on items where i beats j with probability `p[i, j]`.

    The chance that it certifies a wrong order is at most `delta`. `start` is an order, best first,
    to correct and certify in place of locating one.

    >>> p = jnp.array([[0.5, 0.2, 0.9], [0.8, 0.5, 0.9], [0.1, 0.1, 0.5]])
    >>> locate_certify(jax.random.key(0), p).order.tolist()
    [1, 0, 2]
    """
    key, p, delta, budget = ranker_inputs(key, p, delta, budget)
    if start is not None:
        start = jnp.asarray(start, jnp.int32)
        if start.shape != (len(p),):
            raise InputError(f"start must list the {len(p)} items, not have shape {start.shape}.")
        budget = jnp.where((start.sort() == jnp.arange(len(p), dtype=jnp.int32)).all(), budget, 0)
    return result(run(init(len(p), delta, budget, start), simulated_judge(key, p)))
