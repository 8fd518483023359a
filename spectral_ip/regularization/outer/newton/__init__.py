"""The iteratively regularised Gauss–Newton method, for a `NonlinearOperator`."""
