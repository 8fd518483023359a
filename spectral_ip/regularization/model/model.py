"""An operator with the terms of its functional, and data for it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spectral_ip.filters import Filter
from spectral_ip.linalg.arrays import Array, as_array
from spectral_ip.operators import Identity, Operator
from spectral_ip.operators.checks import require_true_adjoint
from spectral_ip.operators.finite_rank import gather
from spectral_ip.regularization.model.bounds import as_box, nonnegative
from spectral_ip.regularization.model.constraints import Equations
from spectral_ip.regularization.model.counts import Poisson, RichardsonLucy, require_counts, with_stray_counts
from spectral_ip.regularization.model.group_norm import GroupNorm, SparsePenalty
from spectral_ip.regularization.model.noise import white_space
from spectral_ip.regularization.model.penalties import Penalties
from spectral_ip.regularization.model.penalty_inverse import as_penalty
from spectral_ip.regularization.model.real import RealParts, is_complex, split_parts
from spectral_ip.regularization.model.standard_form import StandardForm
from spectral_ip.spaces import Block, CoordinateSpace, Euclidean, Space, coordinates


@dataclass(frozen=True, eq=False)
class Model:
    """min ‖Ax + Nc − y‖² + λ‖L(x − x₀)‖², perhaps within a box and with Cx = d.

    The misfit may be Poisson's and the penalty a sum of lengths. `form` then holds quadratic stand-ins for them.

    Attributes
    ----------
    operator, prior, nuisance
        A, x₀ and N, as given.
    white : Space
        The data space in which the noise is white.
    noise : float or None
        The noise's standard deviation along a unit vector of the standard form's data.
    box : pair of arrays or None
    real, split : bool
        Whether x must be real, and whether the real and imaginary parts of the data therefore count separately.
    form : StandardForm
        The quadratic terms. Models that differ only in their noise level, prior or box share it.
    sparse : GroupNorm or None
        The penalty, if it is not quadratic.
    background : block or None
        The known part of the means, if the data are counts.
    equations : Equations or None
    penalty
        As given.
    """

    operator: Operator
    prior: Block | None
    nuisance: Block
    white: Space
    noise: float | None
    box: tuple[Array, Array] | None
    real: bool
    split: bool
    form: StandardForm
    sparse: GroupNorm | None = None
    background: Block | None = None
    equations: Equations | None = None
    penalty: Any = None

    @classmethod
    def of(
        cls,
        A: Operator,
        noise: Any = None,
        covariance: Any = None,
        penalty: Any = None,
        prior: Any = None,
        nuisance: Any = None,
        bounds: Any = None,
        real: bool = False,
        misfit: Any = None,
        constraints: Any = None,
    ) -> "Model":
        """Check the terms that `prepare` takes."""
        box = None if bounds is None else as_box(bounds, coordinates(A.domain, "bounds"))
        if (background := _as_background(misfit, A, noise=noise, covariance=covariance, nuisance=nuisance)) is not None:
            box = nonnegative(box, coordinates(A.domain, "the Poisson misfit"))
        real = real or box is not None
        require_true_adjoint(A, over_reals=real)
        white, level = white_space(A.codomain, noise, covariance)
        prior = _as_prior(prior, A.domain, real)
        sparse, L = _as_penalties(penalty, A)
        terms = white.zeros(0) if nuisance is None else gather(A.codomain, nuisance, "nuisance")
        equations = None
        if constraints is not None:
            equations = Equations.of(constraints, coordinates(A.domain, "constraints"), box, real)
        split, form = _standard_form(A, white, L, terms, real)
        level = level and level / np.sqrt(1 + split)
        return cls(A, prior, terms, white, level, box, real, split, form, sparse, background, equations, penalty)

    def with_penalty(self, penalty: Any) -> "Model":
        """Return the model with another penalty."""
        sparse, L = _as_penalties(penalty, self.operator)
        split, form = _standard_form(self.operator, self.white, L, self.nuisance, self.real)
        level = self.noise and self.noise * np.sqrt((1 + self.split) / (1 + split))
        return replace(self, noise=level, split=split, form=form, sparse=sparse, penalty=penalty)

    @property
    def is_quadratic(self) -> bool:
        """Whether the standard form is the whole problem."""
        return all(term is None for term in (self.box, self.sparse, self.equations))

    def relaxed(self) -> "Model":
        """Return the model of the standard form alone. It takes counts less their background."""
        return replace(self, box=None, sparse=None, background=None, equations=None)

    def with_variances(self, variances: Block) -> "Model":
        """Return the model whose stand-in has noise with this column of variances."""
        A, form = self.operator, self.form
        shape = coordinates(A.codomain, "the Poisson misfit").shape
        white = Euclidean(shape, 1 / variances.reshape(shape))
        weighted = Identity(A.codomain, white) @ A
        return replace(self, white=white, noise=1.0, form=StandardForm(weighted, form.penalty_operator, form.terms))

    def default_for(self, filter: Filter) -> Filter:
        """Return the filter to run. Counts with no penalty, no λ and no more than x ≥ 0 take Richardson–Lucy."""
        unset = filter.passes == 1 and filter.parameter is None
        return RichardsonLucy() if unset and self.is_plain_counts else filter

    @property
    def is_plain_counts(self) -> bool:
        """Whether the terms are the Poisson misfit and x ≥ 0, and no others."""
        if self.background is None or self.box is None or self.box[0].any() or np.isfinite(self.box[1]).any():
            return False
        return all(term is None for term in (self.sparse, self.form.penalty_operator, self.equations))

    def for_data(self, y: Block) -> "Model":
        """Return the model that takes these data. Real unknowns with complex data need their parts split."""
        if self.background is not None:
            require_counts(y)
            background = with_stray_counts(self.background, self.operator, y)
            return self if background is self.background else replace(self, background=background)
        if self.split or not self.real or y.dtype.kind != "c":
            return self
        form = self.form.kept("split", lambda: _split(self.form.weighted, self.form.penalty_operator, self.form.terms))
        return replace(self, noise=self.noise and self.noise / np.sqrt(2), split=True, form=form)

    def columns(self, which: Any) -> "Model":
        """Return the model of some right-hand sides, which differs only if each has its own prior."""
        return self if self.prior is None or self.prior.shape[1] == 1 else replace(self, prior=self.prior[:, which])

    def embed(self, y: Block) -> Block:
        """Return data as elements of the standard form's codomain."""
        return split_parts(coordinates(self.white, "real=True"), y) if self.split else y

    def predict(self, x: Block, terms: Array | None) -> Block:
        """Return Ax + Nc, or for counts Ax + b."""
        if self.background is not None:
            return self.operator.matmat(x) + self.background
        return self.operator.matmat(x) if terms is None else self.operator.matmat(x) + self.nuisance @ terms

    def evaluate(self, x: Any, t: Any) -> Any:
        """Return the element x at the points t. Interpolation between the nodes is not let past the bounds."""
        values = self.operator.domain.evaluate(x, t)
        return values if self.box is None else np.clip(values, self.box[0].min(), self.box[1].max())


@dataclass(frozen=True, eq=False)
class Data:
    """Right-hand sides of a model: y as given, `rest` = y − Ax₀ in the standard form's codomain, and ȳ."""

    model: Model
    y: Block
    rest: Block
    reduced: Block

    @classmethod
    def of(cls, model: Model, y: Block) -> "Data":
        """Take the prior and the unpenalised terms out of a block of data."""
        rest = model.embed(y if model.background is None else y - model.background)
        if model.prior is not None:
            if model.prior.shape[1] not in (1, y.shape[1]):
                raise ValueError(f"prior has {model.prior.shape[1]} columns, but y has {y.shape[1]}")
            rest = rest - model.form.weighted.matmat(model.prior)
        return cls(model, y, rest, model.form.reduce(rest))

    @property
    def count(self) -> int:
        """The number of right-hand sides."""
        return int(self.y.shape[1])

    def columns(self, which: Any) -> "Data":
        """Return some of the right-hand sides."""
        return Data(self.model.columns(which), self.y[:, which], self.rest[:, which], self.reduced[:, which])

    def removed(self, norms: Array) -> Array:
        """Return the energy that the prior and the unpenalised terms took out, over that of ȳ, given its norms."""
        if self.model.prior is None and self.model.form.free == self.model.nuisance.shape[1]:
            return 0 * norms
        ratio: Array = np.minimum(self._without_nuisance(), 1e100 * norms.clip(max=1e200)) / norms
        removed: Array = ratio.clip(1) ** 2 - 1
        return removed

    def _without_nuisance(self) -> Array:
        """Return the norms of y once the nuisance terms are fitted, whose size says nothing of x."""
        form, y = self.model.form, self.model.embed(self.y)
        if form.terms.shape[1]:
            y = y - form.terms @ form.fit_terms(np.zeros((form.weighted.shape[1], self.count)), y)
        return form.weighted.codomain.norms(y)

    def restore(self, z: Block) -> tuple[Block, Array | None]:
        """Return x and the nuisance coefficients, if there are any, for solutions z of the standard form."""
        x, terms = self.model.form.restore(z, self.rest)
        return x if self.model.prior is None else x + self.model.prior, terms


def _standard_form(
    A: Operator, white: Space, L: Operator | None, terms: Block, real: bool
) -> tuple[bool, StandardForm]:
    """Return whether real and imaginary parts must count separately, and the form."""
    weighted = Identity(A.codomain, white) @ A
    if real and (np.iscomplexobj(terms) or is_complex(weighted) or (L is not None and is_complex(L))):
        return True, _split(weighted, L, terms)
    return False, StandardForm(weighted, L, terms)


def _split(weighted: Operator, L: Operator | None, terms: Block) -> StandardForm:
    parts = split_parts(coordinates(weighted.codomain, "real=True"), terms)
    return StandardForm(RealParts(weighted), RealParts(L) if L is not None and is_complex(L) else L, parts)


def _as_prior(prior: Any, domain: Space, real: bool) -> Block | None:
    if prior is None:
        return None
    if isinstance(domain, CoordinateSpace) and not callable(prior):
        prior = as_array(prior, "prior")
        prior = prior if prior.ndim else np.full(domain.shape, prior)
    block = domain.block(prior, "prior")[0] * 1
    if real and block.dtype.kind == "c":
        raise ValueError("the unknown is real, so its prior must be real")
    return block


def _as_penalties(penalty: Any, A: Operator) -> tuple[GroupNorm | None, Operator | None]:
    """Return the penalty if it is not quadratic, and L."""
    if isinstance(penalty, type) and issubclass(penalty, SparsePenalty):
        penalty = penalty()
    if isinstance(penalty, SparsePenalty):
        sparse = penalty.of(A)
        return sparse, sparse.stand_in
    if isinstance(penalty, str):
        raise ValueError(f"unknown penalty {penalty!r}; the only one with a name is 'auto'")
    if isinstance(penalty, Penalties):
        return None, penalty.stacked(A.domain)
    return None, None if penalty is None else as_penalty(penalty, A.domain)


def _as_background(misfit: Any, A: Operator, **others: Any) -> Block | None:
    """Return the background of a Poisson misfit, or None for the squared one."""
    if misfit is None or (isinstance(misfit, str) and misfit == "gaussian"):
        return None
    if misfit is Poisson or (isinstance(misfit, str) and misfit == "poisson"):
        misfit = Poisson()
    if not isinstance(misfit, Poisson):
        raise ValueError(f"unknown misfit {misfit!r}; choose from gaussian, poisson, robust or Poisson(background=b)")
    for name in (name for name, value in others.items() if value is not None):
        raise ValueError(
            f"the Poisson misfit does not take {name}=: counts carry their own variance, and a background is either "
            "known, as in Poisson(background=b), or one more column of A"
        )
    if is_complex(A):
        raise ValueError("the operator is complex, but the means of counts are real")
    return misfit.on(coordinates(A.codomain, "the Poisson misfit"))
