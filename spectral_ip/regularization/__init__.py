"""From an operator and data to a solution: spectra, rules, the standard form and the routes."""
