"""Phases from a Hermitian operator. Nothing here knows of ranks."""
