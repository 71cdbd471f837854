"""Random instances."""
