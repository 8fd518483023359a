"""Error bars and diagnostics, as functions of a `Fit`."""
