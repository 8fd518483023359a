"""The filters and rules of a comparison, by their labels."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from spectral_ip.filters import Filter, as_filter
from spectral_ip.regularization.rules import RULES, Rule, as_rule

INFORMED_RULES = ("ivanov", "oracle")
"""Names of the rules that `compare` tells about the true solution: its norm, or all of it."""


def labelled_filters(filters: Any) -> dict[str, Filter]:
    """Return one filter, a list or a dict of them, by their labels."""
    return labelled(filters, "filters", as_filter, lambda filter: _describe(filter, type(filter).__name__))


def rules_for(filters: dict[str, Filter], rules: Any) -> dict[str, dict[str, Rule | str | None]]:
    """Return each filter's rules by their labels. Those of `INFORMED_RULES` stay names; None is a given parameter."""
    choosers = labelled(rules, "rules", _as_rule, lambda rule: _describe(rule, rule.name))
    return {label: choosers if filter.parameter is None else {"fixed": None} for label, filter in filters.items()}


def labelled(items: Any, what: str, convert: Callable[[Any], Any], describe: Callable[[Any], str]) -> dict[str, Any]:
    """Return the items by their labels: a dict's keys, the names given, or else descriptions."""
    found: dict[str, Any] = {}
    several = isinstance(items, Iterable) and not isinstance(items, str)
    for key, item in (
        items.items() if isinstance(items, Mapping) else ((None, i) for i in (items if several else [items]))
    ):
        value = convert(item)
        label = str(key) if key is not None else item if isinstance(item, str) else describe(value)
        numbered = itertools.chain([label], (f"{label} ({i})" for i in itertools.count(2)))
        found[next(name for name in numbered if name not in found)] = value
    if not found:
        raise ValueError(f"{what} is empty")
    return found


def _describe(item: Filter | Rule, name: str) -> str:
    """Return the name, with the numbers that differ from their defaults."""
    defaults = {key: field.default for key, field in getattr(item, "__dataclass_fields__", {}).items()}
    settings = {key: value for key, value in vars(item).items() if key != "use_noise"}
    numbers = [f"{k}={v:g}" for k, v in settings.items() if isinstance(v, int | float) and v != defaults.get(k)]
    return f"{name}({', '.join(numbers)})" if numbers else name


def _as_rule(rule: Any) -> Rule | str:
    if isinstance(rule, str) and rule not in RULES:
        if rule not in INFORMED_RULES:
            raise ValueError(f"unknown rule {rule!r}; choose from {', '.join([*RULES, *INFORMED_RULES])}")
        return rule
    made: Any = as_rule(rule)
    # A rule that can do without the noise level, as the default can, is judged as it is mostly used: without it.
    judged: Rule = replace(made, use_noise=False) if getattr(made, "use_noise", False) else made
    return judged
