"""From examples to a fitted function: the kernel, the centres, λ, the solvers and the error bars."""
