"""The ways in which a well-formed problem can have no answer."""

from spectral_ip.linalg.errors import ConvergenceError

__all__ = ["ConvergenceError", "ParameterChoiceError"]


class ParameterChoiceError(ValueError):
    """The rule has no answer for these data. The message gives the cause and a remedy."""
