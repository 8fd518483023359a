"""Test problems, noise models, comparisons and rates."""
