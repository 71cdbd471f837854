"""One compiled program that runs any list of trials on one device."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from syncrank_jax.sync.compiler import ANY_PASSES, short_passes

Trial = Callable[..., Any]
"""`trial(key, *args)`: a pure function of one trial, which returns a pytree of arrays."""

_OUTPUT_BYTES = 2**18  # of one call; small, since every call clears and copies all of it
_MOST_TRIALS_IN_A_CALL = 2**14


class Program(NamedTuple):
    """`call(key, numbers, count, args)` runs the first `count` of `capacity` trial numbers."""

    call: Callable[..., Any]
    capacity: int
    bytes: int  # all that one call holds at once, as the compiler counts it
    result: Any  # the shapes and dtypes of one trial's result


def compile_program(
    trial: Trial,
    key: Array,
    args: tuple[Any, ...],
    lanes: int,
    device: jax.Device,
    plain_sums: bool,
) -> Program:
    """Compile once for each trial function and set of shapes, whatever the values."""
    leaves, structure = jax.tree.flatten((key, args))
    shapes = tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves)
    return _compile(trial, structure, shapes, lanes, device, plain_sums, jnp.result_type(float))


@lru_cache(maxsize=256)
def _compile(
    trial: Trial,
    structure: Any,
    shapes: tuple[jax.ShapeDtypeStruct, ...],
    lanes: int,
    device: jax.Device,
    plain_sums: bool,
    _default_float: jnp.dtype,  # JAX's 64-bit switch changes the program
) -> Program:
    key, args = jax.tree.unflatten(structure, shapes)
    traced_once = jax.jit(lambda key, args: trial(key, *args))
    result = traced_once.eval_shape(key, args)
    result_bytes = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(result))
    capacity = min(_OUTPUT_BYTES // max(result_bytes, 1), _MOST_TRIALS_IN_A_CALL)
    capacity = max(capacity // lanes, 1) * lanes

    def run(key: Array, numbers: Array, count: Array, args: tuple[Any, ...]) -> Any:
        def numbered(number: Array) -> Any:
            return traced_once(jax.random.fold_in(key, number), args)

        def fill(batch: Array, rows: Any) -> Any:
            row = batch * lanes
            if lanes == 1:  # outside vmap, `cond` takes one branch and loops need no masks
                new = jax.tree.map(lambda leaf: leaf[None], numbered(numbers[row]))
            else:
                new = jax.vmap(numbered)(lax.dynamic_slice_in_dim(numbers, row, lanes))
            return jax.tree.map(
                lambda a, b: lax.dynamic_update_slice_in_dim(a, b, row, 0), rows, new
            )

        rows = jax.tree.map(lambda leaf: jnp.zeros((capacity, *leaf.shape), leaf.dtype), result)
        return lax.fori_loop(jnp.int32(0), (count + lanes - 1) // lanes, fill, rows)

    numbers, count = (jax.ShapeDtypeStruct(shape, jnp.int32) for shape in ((capacity,), ()))
    here = jax.NamedSharding(jax.sharding.Mesh([device], "device"), jax.P())
    lowered = jax.jit(run, in_shardings=here, out_shardings=here).lower(key, numbers, count, args)
    options = short_passes() if plain_sums else ANY_PASSES
    compiled = lowered.compile(options if device.platform == "cpu" else None)
    usage = compiled.memory_analysis()
    held = usage.temp_size_in_bytes + usage.output_size_in_bytes if usage else 0
    return Program(compiled, capacity, held, result)
