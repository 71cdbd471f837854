"""The experiments of both papers, and what they say of each claim."""
