"""What `compare` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from spectral_ip.experiments.noise import NoiseLike
from spectral_ip.experiments.rates import Theory, fit_exponent
from spectral_ip.experiments.table import Column, Destination, Table
from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.printing import legible
from spectral_ip.regularization.errors import ParameterChoiceError
from spectral_ip.regularization.solution import Solution
from spectral_ip.regularization.solve import solve

_FACTORS = {
    "problem": Column("problem", "problem"),
    "variant": Column("variant", "variant"),
    "filter": Column("filter", "filter"),
    "rule": Column("rule", "rule"),
    "noise_level": Column("noise_level", "noise", ".3g"),
    "sample_size": Column("sample_size", "examples", "d"),
}
_BAD_RATIO = 10


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """One problem, variant, filter, rule and noise level or sample size.

    Each array has an entry for each draw, NaN where it had no answer.

    Attributes
    ----------
    errors, oracle_errors
        The relative error or the excess risk, and the least that this filter has at any parameter.
    parameters
        The λ, rank or number of iterations chosen.
    reasons
        Why a draw had no answer, by its index.
    expected
        What theory says of the error over the noise level or the sample size.
    """

    problem: str
    filter: str
    rule: str
    noise_level: float
    errors: Array
    oracle_errors: Array
    parameters: Array
    reasons: dict[int, str]
    expected: Theory
    variant: str = ""
    sample_size: int = 0

    @property
    def level(self) -> float:
        """The sample size, or else the noise level."""
        return self.sample_size or self.noise_level

    @property
    def theory(self) -> float:
        """The exponent of δ in the worst-case error, or of the sample size in the risk; NaN if it is not known."""
        return float(self.expected.exponents(np.array([self.level or 1e-300]))[0])

    @property
    def ratios(self) -> Array:
        """The errors over the oracle's."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(self.errors == self.oracle_errors, 1.0, self.errors / self.oracle_errors)

    @legible
    def __repr__(self) -> str:
        names = ", ".join(
            repr(name) for name in (self.problem, self.variant, self.filter, self.rule, self.level) if name != ""
        )
        return f"Case({names}, {len(self.errors)} draws, {len(self.reasons)} without an answer)"


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """Every draw of a comparison. It prints as its `table()`.

    A draw without an answer is counted, and ranks as infinitely bad in every quantile.

    Attributes
    ----------
    cases : tuple of Case
        The errors and parameters of each problem, variant, filter, rule and noise level.
    problems, filters, variants : dict
        What was compared, by label.
    error, noise, seed
        As given to `compare`.
    """

    level: ClassVar[str] = "noise_level"
    """The factor over which rates are fitted."""
    symbol: ClassVar[str] = "δ"

    cases: tuple[Case, ...]
    problems: dict[str, Any]
    filters: dict[str, Filter]
    error: str
    noise: NoiseLike
    seed: int
    variants: dict[str, Mapping[str, Any]] = field(default_factory=lambda: {"": {}})

    @property
    def factors(self) -> list[str]:
        """The names by which its cases differ."""
        return ["problem", *["variant"] * any(self.variants), "filter", "rule", self.level]

    @property
    def measured(self) -> str:
        """What its errors are."""
        return f"relative {self.error} error"

    def select(self, **wanted: Any) -> "Study":
        """Return the part with these values of its `factors`, as in `filter="tsvd"`; each may be a list.

        Parameters
        ----------
        **wanted
            Values of the factors "problem", "variant", "filter", "rule", and "noise_level" or "sample_size".

        Returns
        -------
        Study

        Raises
        ------
        ValueError
            If a factor or a value is not in the study.
        """
        cases = self.cases
        for factor, choice in wanted.items():
            values = [choice] if np.ndim(choice) == 0 else list(choice)
            if unknown := [value for value in values if value not in self.values(factor)]:
                raise ValueError(f"no {factor} {unknown[0]!r} in this study; choose from {self.values(factor)}")
            cases = tuple(case for case in cases if getattr(case, factor) in values)
        if not cases:
            raise ValueError(f"no case has {wanted}")
        return replace(self, cases=cases)

    def case(self, **wanted: Any) -> Case:
        """Return the one case that `select` leaves.

        Parameters
        ----------
        **wanted
            Values of the factors "problem", "variant", "filter", "rule", and "noise_level" or "sample_size".

        Returns
        -------
        Case

        Raises
        ------
        ValueError
            Unless exactly one case matches.
        """
        part = self.select(**wanted)
        if len(part.cases) > 1:
            raise ValueError(f"{len(part.cases)} cases match; also give {' and '.join(part.varying())}")
        return part.cases[0]

    def solution(self, draw: int = 0, **wanted: Any) -> Solution:
        """Solve one draw of one case again, at the parameter that its rule chose.

        Parameters
        ----------
        draw : int
            The index of the draw.
        **wanted
            Values of the factors "problem", "variant", "filter", "rule", and "noise_level" or "sample_size".

        Returns
        -------
        Solution

        Raises
        ------
        ParameterChoiceError
            If the rule had no answer for that draw.
        """
        case, count = self.case(**wanted), len(self.cases[0].errors)
        if not -count <= draw < count:
            raise IndexError(f"no draw {draw} in this study; they run from 0 to {count - 1}")
        draw %= count
        if draw in case.reasons:
            raise ParameterChoiceError(case.reasons[draw])
        filter, parameter = self.filters[case.filter], case.parameters[draw]
        if filter.parameter is None:
            filter = filter.reporting(int(parameter) if filter.truncates else parameter)
        return self._solve(case, draw, filter)

    def _solve(self, case: Case, draw: int, filter: Filter) -> Solution:
        problem = self.problems[case.problem]
        y = problem.noisy(case.noise_level, range(draw, draw + 1), noise=self.noise, seed=self.seed)[..., 0]
        return solve(problem.operator, y, filter, **{**problem.options, **self.variants[case.variant]})

    def values(self, factor: str) -> list[Any]:
        """Return the values that one of its `factors` takes, in order."""
        return [key[0] for key in self.groups([factor])]

    def varying(self) -> list[str]:
        """Return the factors that take more than one value."""
        return [factor for factor in self.factors if len(self.values(factor)) > 1]

    def groups(self, by: Sequence[str]) -> dict[tuple[Any, ...], list[Case]]:
        """Return the cases, grouped by these factors."""
        if unknown := [factor for factor in by if factor not in self.factors]:
            raise ValueError(f"unknown factor {unknown[0]!r}; choose from {', '.join(self.factors)}")
        groups: dict[tuple[Any, ...], list[Case]] = {}
        for case in self.cases:
            groups.setdefault(tuple(getattr(case, factor) for factor in by), []).append(case)
        return groups

    def table(self, by: str | Sequence[str] | None = None, quantiles: Sequence[float] = (0.5, 0.9)) -> Table:
        """Return quantiles of the error and of its ratio to the oracle's, pooling the factors that are not in `by`.

        Parameters
        ----------
        by : str or sequence of str, optional
            The factors that get their own rows; by default all.
        quantiles : sequence of float
            Levels between 0 and 1.

        Returns
        -------
        Table
            It prints, and has `to_pandas`, `to_csv`, `to_latex` and `to_markdown`.
        """
        by = self.factors if by is None else by
        by, levels = [by] if isinstance(by, str) else list(by), np.atleast_1d(quantiles).tolist()
        if not all(0 <= q <= 1 for q in levels):
            raise ValueError(f"quantiles must lie between 0 and 1, not {quantiles}")
        rows = []
        for key, cases in self.groups(by).items():
            errors, ratios = pooled(cases, "errors"), pooled(cases, "ratios")
            figures = [*quantile(errors, levels), *quantile(ratios, [*levels, 1]), np.mean(~(ratios <= _BAD_RATIO))]
            rows.append((*key, *map(float, figures), sum(len(case.reasons) for case in cases), len(errors)))
        names = [("median", "") if q == 0.5 else (f"q{100 * q:g}", f"{100 * q:g}%") for q in levels]
        columns = [
            *(_FACTORS[factor] for factor in by),
            *(Column(f"error_{key}", f"error {heading}", "#.3g") for key, heading in names),
            *(Column(f"ratio_{key}", f"ratio {heading}", ".2f") for key, heading in [*names, ("worst", "worst")]),
            Column("share_above_10", "over 10×", ".0%" if max(row[-1] for row in rows) <= 100 else ".1%"),
            Column("failures", "no answer", "d"),
            Column("draws", "draws", "d"),
        ]
        measured = self.measured[0].upper() + self.measured[1:]
        legend = f"{measured} and its ratio to the best parameter's; medians unless marked."
        return Table(tuple(columns), tuple(rows), f"{self.describe()}\n{legend}", self._notes())

    def pivot(self, rows: str = "problem", columns: str = "rule", value: str = "ratio_median") -> Table:
        """Return one column of `table`, laid out by two factors and pooled over the others.

        Parameters
        ----------
        rows, columns : str
            Two of the `factors`.
        value : str
            A column of `table`, such as "error_median", "ratio_q90" or "share_above_10".

        Returns
        -------
        Table
        """
        long = self.table([rows, columns])
        entries = dict(zip(zip(long[rows], long[columns], strict=True), long[value], strict=True))
        shown = next(column for column in long.columns if column.key == value)
        across = self.values(columns)
        heads = (Column(str(name), _FACTORS[columns].show(name), shown.format) for name in across)
        body = ((row, *(entries.get((row, name), np.nan) for name in across)) for row in self.values(rows))
        return Table((_FACTORS[rows], *heads), tuple(body), f"{self.describe()}\n{value}")

    def rates(self, confidence: float = 0.95) -> Table:
        """Fit median error ∝ level^exponent, with a confidence interval, beside the exponent that theory gives.

        The level is δ or the sample size. Where theory gives no pure power, as under a logarithmic source condition,
        its exponent is that of the same fit to its curve.

        Parameters
        ----------
        confidence : float
            The level of Student's interval, which comes from the scatter about the fitted line.

        Returns
        -------
        Table
            With the columns "exponent", "low", "high" and "theory".

        Raises
        ------
        ValueError
            If the study has fewer than three positive levels.
        """
        if not 0 < confidence < 1:
            raise ValueError(f"confidence must lie between 0 and 1, not {confidence}")
        if sum(level > 0 for level in self.values(self.level)) < 3:
            raise ValueError(f"a rate with a confidence interval needs at least three positive {self.level}s")
        factors, rows = self.factors[:-1], []
        for key, cases in self.groups(factors).items():
            levels, medians = trend(cases, [0.5])
            rows.append((*key, *fit_exponent(levels, medians, confidence), cases[0].expected.exponent(levels)))
        figures = (Column(key, key, ".3f") for key in ("exponent", "low", "high", "theory"))
        law = f"Median {self.measured} ∝ {self.symbol}^exponent, with a {100 * confidence:g}% interval."
        columns = (*(_FACTORS[factor] for factor in factors), *figures)
        return Table(columns, tuple(rows), f"{self.describe()}\n{law}", self._notes())

    def draws(self) -> Table:
        """Return one row for each solve."""
        figures = ("errors", "oracle_errors", "ratios", "parameters")
        rows = [
            (*(getattr(case, factor) for factor in self.factors), j, *values, case.reasons.get(j, ""))
            for case in self.cases
            for j, values in enumerate(np.column_stack([getattr(case, name) for name in figures]).tolist())
        ]
        columns = [Column("draw", "draw", "d"), *(Column(name[:-1], name[:-1], ".4g") for name in figures)]
        named = (_FACTORS[factor] for factor in self.factors)
        return Table((*named, *columns, Column("failure", "failure")), tuple(rows), self.describe())

    def describe(self) -> str:
        """Return one line with what all the cases share."""
        same = [factor for factor in self.factors if factor not in self.varying()]
        shared = [f"{_FACTORS[f].heading} {_FACTORS[f].show(getattr(self.cases[0], f))}" for f in same]
        model = [f"noise model {getattr(self.noise, '__name__', self.noise)}"] if self.noise else []
        count = len(self.cases[0].errors)
        return ", ".join([*shared, *model, f"{count} draw{'s' * (count > 1)}", f"seed {self.seed}"])

    def to_pandas(self) -> Any:
        """Return `table()` as a DataFrame; `draws().to_pandas()` has every solve."""
        return self.table().to_pandas()

    def to_csv(self, path: Destination = None) -> str:
        """Return `table()` as CSV, and write it to `path` if one is given."""
        return self.table().to_csv(path)

    def to_latex(self, path: Destination = None) -> str:
        """Return `table()` as a LaTeX `tabular`, and write it to `path` if one is given."""
        return self.table().to_latex(path)

    def plot(self, ax: Any = None) -> Any:
        """See `plot.comparison`."""
        from spectral_ip.plot.studies import comparison

        return comparison(self, ax=ax)

    def _brief(self) -> Table:
        """The table without the columns that its caption makes needless."""
        needless = set(_FACTORS) - {"filter", "rule", *self.varying()} | {"draws"}
        return self.table().only(lambda column: column.key not in needless)

    def _notes(self) -> tuple[str, ...]:
        first = {(case.filter, case.rule): reason for case in self.cases for reason in list(case.reasons.values())[:1]}
        pairs: dict[str, list[tuple[str, str]]] = {}
        for pair, reason in first.items():
            pairs.setdefault(reason, []).append(pair)
        named = {
            reason: [", ".join(dict.fromkeys(side)) for side in zip(*own, strict=True)] for reason, own in pairs.items()
        }
        return tuple(f"{rules} with {filters}: {reason}" for reason, (filters, rules) in named.items())

    def _repr_html_(self) -> str:
        return self._brief()._repr_html_()

    def __repr__(self) -> str:
        return repr(self._brief())


def pooled(cases: Sequence[Case], figure: str) -> Array:
    """Return the "errors" or "ratios" of all these cases' draws, with ∞ for those without an answer."""
    return np.concatenate([np.where(np.isnan(case.errors), np.inf, getattr(case, figure)) for case in cases])


def trend(cases: Sequence[Case], quantiles: Sequence[float]) -> Array:
    """Return the cases' positive levels in increasing order, and below them each quantile of their errors."""
    rising = sorted((case for case in cases if case.level > 0), key=lambda case: case.level)
    return np.array([(case.level, *quantile(pooled([case], "errors"), quantiles)) for case in rising]).T


def quantile(values: Array, levels: Sequence[float]) -> Array:
    """Return the quantiles of values among which may be ∞."""
    with np.errstate(invalid="ignore"):
        low, between, high = (np.quantile(values, levels, method=way) for way in ("lower", "linear", "higher"))
    return np.where((low == high) | np.isinf(high), high, between)
