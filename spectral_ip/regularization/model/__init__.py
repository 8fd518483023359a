"""The operator with its terms, and the change of variables that takes in the quadratic ones."""
