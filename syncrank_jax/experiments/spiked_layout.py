"""How a device arranges a spiked sweep's work. Results change only by rounding."""

import math
from typing import NamedTuple

import jax

from syncrank_jax.models.stored import PairedNoise, PanelNoise, SharedNoise, StoredNoise

_LARGEST_TRIPLED_N = 8192  # beyond it, memory matters more than a quarter of the products

# Measured on a CPU.
_LARGEST_N_IN_STEP = 48  # up to it, one small solve cannot fill a core's vector units
_SMALLEST_N_ALONE = 256  # below it the gain would not pay for compiling another program
_WIDE_PRODUCT_COST = 3.5  # in products with one vector
_LARGEST_N_IN_PANELS = 1400  # beyond it, two copies of the noise no longer fit the cache
_PRODUCTS_THAT_REPAY_PANELS = 25


class Arrangement(NamedTuple):
    """The fields of a `SpikedTrial` that only affect its speed."""

    storage: type[StoredNoise]
    width: int
    compression: int


class Layout(NamedTuple):
    """The choices for one kind of device."""

    levels_per_batch: int  # levels that one draw of the noise serves
    width: int  # levels in one product
    storage: type[StoredNoise]  # for that product
    compress_from_n: float
    defers_sdp: bool  # trials that run in step would all wait for one SDP
    is_cpu: bool

    def trials_in_step(self, n: int) -> int | None:
        """For a single level. None leaves it to the runner."""
        return 16 if self.is_cpu and n <= _LARGEST_N_IN_STEP else None

    def arrange(self, n: int, products: list[float]) -> Arrangement:
        """For levels on one draw that are expected to take these numbers of products."""
        # Lanes would mostly stand empty while the hardest levels finish.
        is_lopsided = n >= _SMALLEST_N_ALONE and sum(products) < _WIDE_PRODUCT_COST * max(products)
        if len(products) == 1 or (self.is_cpu and is_lopsided):
            return Arrangement(self._storage_for_one(n, sum(products)), 1, 0)
        if n > _LARGEST_TRIPLED_N:
            return Arrangement(PairedNoise, self.width, 0)
        # What a typical level needs under pure noise. Those that need more go on uncompressed.
        depth = min(2 * round(2.5 * n ** (1 / 3)), 64)
        if len(products) > self.width and n >= self.compress_from_n:
            return Arrangement(SharedNoise, self.width, depth)
        return Arrangement(self.storage, self.width, 0)

    def _storage_for_one(self, n: int, products: float) -> type[StoredNoise]:
        if not self.is_cpu or n > _LARGEST_N_IN_PANELS:
            return PairedNoise
        repays = n >= _SMALLEST_N_ALONE and products >= _PRODUCTS_THAT_REPAY_PANELS
        return PanelNoise if repays else StoredNoise


# A CPU takes one trial at a time, so it can refill lanes: one SIMD register of them. An accelerator
# runs many trials in step, and all wait for the slowest, so it keeps easy and hard apart. Its
# narrow products are bound by memory, so it reads the noise as seldom as it can.
LAYOUTS = {
    "cpu": Layout(128, 8, SharedNoise, 128, defers_sdp=False, is_cpu=True),
    "accelerator": Layout(16, 16, PairedNoise, math.inf, defers_sdp=True, is_cpu=False),
}


def current_layout() -> Layout:
    return LAYOUTS["cpu" if jax.default_backend() == "cpu" else "accelerator"]
