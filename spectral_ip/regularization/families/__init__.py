"""The solutions of one filter, from x₀ to the least regularised, and the one that is chosen."""
