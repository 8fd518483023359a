"""Problems that are convex but not quadratic, so that each λ costs a solve."""
