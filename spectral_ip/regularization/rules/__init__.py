"""Rules that choose a filter's parameter."""

from collections.abc import Callable

from spectral_ip.regularization.rules.auto import Auto
from spectral_ip.regularization.rules.base import FirstCrossing, FunctionRule, NoiseAwareRule, Rule
from spectral_ip.regularization.rules.discrepancy import Discrepancy, Ivanov
from spectral_ip.regularization.rules.gcv import GCV, UPRE, RobustGCV
from spectral_ip.regularization.rules.informed import APriori, Oracle
from spectral_ip.regularization.rules.lcurve import LCurve
from spectral_ip.regularization.rules.likelihood import MarginalLikelihood
from spectral_ip.regularization.rules.loo import LeaveOneOut
from spectral_ip.regularization.rules.modified import HankeRaus, MonotoneError, RausGfrerer
from spectral_ip.regularization.rules.ncp import NCP
from spectral_ip.regularization.rules.quasiopt import Lepskii, QuasiOptimality
from spectral_ip.regularization.rules.search import Criterion

__all__ = [
    "GCV",
    "NCP",
    "RULES",
    "UPRE",
    "APriori",
    "Auto",
    "Discrepancy",
    "FirstCrossing",
    "HankeRaus",
    "Ivanov",
    "LCurve",
    "LeaveOneOut",
    "Lepskii",
    "MarginalLikelihood",
    "MonotoneError",
    "NoiseAwareRule",
    "Oracle",
    "QuasiOptimality",
    "RausGfrerer",
    "RobustGCV",
    "Rule",
    "as_rule",
]

RULES: dict[str, Callable[[], Rule]] = {
    "auto": Auto,
    "gcv": GCV,
    "rgcv": RobustGCV,
    "lcurve": LCurve,
    "quasiopt": QuasiOptimality,
    "hanke_raus": HankeRaus,
    "ncp": NCP,
    "ml": MarginalLikelihood,
    "loo": LeaveOneOut,
    "discrepancy": Discrepancy,
    "raus_gfrerer": RausGfrerer,
    "monotone_error": MonotoneError,
    "upre": UPRE,
    "lepskii": Lepskii,
}


def as_rule(rule: Rule | type[Rule] | Criterion | str | None) -> Rule:
    """Return the rule that a name, a class, an instance or a criterion stands for; None is the default rule."""
    if rule is None or isinstance(rule, str):
        if rule is not None and rule not in RULES:
            raise ValueError(f"unknown rule {rule!r}; choose from {', '.join(RULES)}")
        return RULES[rule or "auto"]()
    if isinstance(rule, type) and issubclass(rule, Rule):
        return rule()
    if isinstance(rule, Rule):
        return rule
    if isinstance(rule, type) or not callable(rule):
        raise TypeError(f"rule must be a name, a function or a Rule such as Discrepancy(delta), not {rule!r}")
    return FunctionRule(rule)
