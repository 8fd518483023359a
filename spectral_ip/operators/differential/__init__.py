"""Derivatives, gradients and Laplacians."""
