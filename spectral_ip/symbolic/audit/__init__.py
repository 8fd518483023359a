"""A second line of defence: each result is tested on the claim as the caller wrote it, in interval arithmetic.

Nothing here is shared with the proofs, and no expression is rewritten or substituted into. The audit can only withdraw
a result: finding no fault proves nothing.
"""

from .checks import audited_supremum, audited_verdict

__all__ = ["audited_supremum", "audited_verdict"]
