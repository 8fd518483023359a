"""Rules that choose a filter's parameter."""

from collections.abc import Callable

from spectral_ip.regularization.rules.auto import Auto
from spectral_ip.regularization.rules.base import Rule
from spectral_ip.regularization.rules.discrepancy import Discrepancy
from spectral_ip.regularization.rules.gcv import GCV

__all__ = ["GCV", "RULES", "Auto", "Discrepancy", "Rule", "as_rule"]

RULES: dict[str, Callable[[], Rule]] = {"auto": Auto, "gcv": GCV, "discrepancy": Discrepancy}


def as_rule(rule: Rule | type[Rule] | str | None) -> Rule:
    """Return the rule that a name, a class or an instance stands for; None is the default rule."""
    if rule is None or isinstance(rule, str):
        if rule is not None and rule not in RULES:
            raise ValueError(f"unknown rule {rule!r}; choose from {', '.join(RULES)}")
        return RULES[rule or "auto"]()
    if isinstance(rule, type) and issubclass(rule, Rule):
        return rule()
    if not isinstance(rule, Rule):
        raise TypeError(f"rule must be a name or a Rule such as Discrepancy(delta), not {rule!r}")
    return rule
