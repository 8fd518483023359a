"""Functions of an operator, and the numbers that describe it."""
