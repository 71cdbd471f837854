"""Comparisons to a ranking. Array functions take `Comparisons`; `api.rank` takes tables."""
