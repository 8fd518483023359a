"""Maps that are not linear in x, or that depend on a few unknown parameters."""
