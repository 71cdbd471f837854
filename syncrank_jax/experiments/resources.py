"""What this machine offers: cores, and memory on each device."""

import os
import platform
import re
from importlib.metadata import version
from typing import Any

import jax
import psutil

from syncrank_jax import __version__
from syncrank_jax.errors import InputError

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_UNITS |= {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}


def cores() -> int:
    """The cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def describe_machine() -> dict[str, Any]:
    """The versions and the hardware, for a manifest or a benchmark."""
    device = jax.local_devices()[0]
    return {
        "versions": {
            "syncrank_jax": __version__,
            "python": platform.python_version(),
            **{package: version(package) for package in ("jax", "jaxlib", "numpy")},
        },
        "device": {
            "platform": device.platform,
            "kind": device.device_kind,
            "count": jax.device_count(),
            "processes": jax.process_count(),
            "cores": cores(),
            "architecture": platform.machine(),
        },
    }


def memory_budget(memory: int | float | str | None, device: jax.Device) -> int:
    """The bytes that trials may take on `device`: as given ("2GB"), or half of what it has."""
    if memory is None:
        limit = (device.memory_stats() or {}).get("bytes_limit")
        return (limit or psutil.virtual_memory().total) // 2
    match = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d+)?) *([kmgt]i?)?b?", str(memory).strip().lower())
    if match is None or float(match[1]) == 0:
        raise InputError(f"Cannot read the memory budget {memory!r}. Give bytes, 500MB or 4GiB.")
    return int(float(match[1]) * _UNITS[match[2] or ""])


def require_memory(what: str, needed: int, budget: int) -> None:
    if needed > budget:
        raise InputError(
            f"{what} needs about {format_bytes(needed)} of memory, but the budget is "
            f"{format_bytes(budget)}. Use a smaller problem, or raise the memory budget."
        )


def format_bytes(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} PB"
