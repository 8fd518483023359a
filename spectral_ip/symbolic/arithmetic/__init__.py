"""Numbers and expressions: intervals, exact algebra, roots, and the gate that reads a claim."""
