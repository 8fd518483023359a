"""Operators on a reproducing kernel Hilbert space, which has no coordinates."""
