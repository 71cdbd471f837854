"""The exception for input that the caller can mend, and the checks that most callers need."""

from collections.abc import Collection
from numbers import Integral


class InputError(ValueError):
    """Bad input. The message names the cause and, where there is one, the remedy."""


class ConvergenceWarning(RuntimeWarning):
    """A result includes work that stopped before it converged."""


def whole_number(name: str, value: object, least: int, most: int) -> int:
    """Return `value` as an int, refusing fractions, booleans and anything out of range."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    if not least <= int(value) <= most:
        raise InputError(f"{name} must be between {least:,} and {most:,}, not {int(value):,}.")
    return int(value)


def one_of(name: str, value: str, choices: Collection[str]) -> str:
    """Return `value` if it is among `choices`."""
    if value not in choices:
        raise InputError(f"Unknown {name} {value!r}. Choose from: {', '.join(choices)}.")
    return value
