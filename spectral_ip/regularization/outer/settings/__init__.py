"""The unknown settings θ of a `ParametricOperator`."""
