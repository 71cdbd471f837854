"""Exact ranking by choosing which pair to compare next."""
