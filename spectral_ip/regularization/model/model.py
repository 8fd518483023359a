"""An operator with the terms of its functional, and data for it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array, as_array
from spectral_ip.operators import Identity, Operator, asoperator
from spectral_ip.operators.checks import require_true_adjoint
from spectral_ip.operators.finite_rank import gather
from spectral_ip.regularization.model.bounds import as_box
from spectral_ip.regularization.model.noise import white_space
from spectral_ip.regularization.model.real import RealParts, is_complex, split_parts
from spectral_ip.regularization.model.standard_form import StandardForm
from spectral_ip.spaces import Block, CoordinateSpace, Space, coordinates


@dataclass(frozen=True, eq=False)
class Model:
    """min ‖Ax + Nc − y‖² + λ‖L(x − x₀)‖², perhaps within a box.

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
    ) -> "Model":
        """Check the terms that `prepare` takes."""
        box = None if bounds is None else as_box(bounds, coordinates(A.domain, "bounds"))
        real = real or box is not None
        require_true_adjoint(A, over_reals=real)
        white, level = white_space(A.codomain, noise, covariance)
        weighted, prior = Identity(A.codomain, white) @ A, _as_prior(prior, A.domain, real)
        L = None if penalty is None else _as_penalty(penalty, A.domain)
        terms = white.zeros(0) if nuisance is None else gather(A.codomain, nuisance, "nuisance")
        if real and (np.iscomplexobj(terms) or is_complex(weighted) or (L is not None and is_complex(L))):
            return cls(
                A, prior, terms, white, level and level / np.sqrt(2), box, True, True, _split(weighted, L, terms)
            )
        return cls(A, prior, terms, white, level, box, real, False, StandardForm(weighted, L, terms))

    def for_data(self, y: Block) -> "Model":
        """Return the model that takes these data. Real unknowns with complex data need their parts split."""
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
        """Return Ax + Nc."""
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
        rest = model.embed(y)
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
        if self.model.prior is None and self.model.form.free == 0:
            return 0 * norms
        ratio: Array = np.minimum(self.model.white.norms(self.y), 1e100 * norms.clip(max=1e200)) / norms
        removed: Array = ratio.clip(1) ** 2 - 1
        return removed

    def restore(self, z: Block) -> tuple[Block, Array | None]:
        """Return x and the nuisance coefficients, if there are any, for solutions z of the standard form."""
        x, terms = self.model.form.restore(z, self.rest)
        return x if self.model.prior is None else x + self.model.prior, terms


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


def _as_penalty(penalty: Any, domain: Space) -> Operator:
    try:
        return Identity(domain, penalty) if isinstance(penalty, Space) else asoperator(penalty, domain)._same_norm()
    except (TypeError, ValueError) as error:
        raise type(error)(f"penalty: {error}".replace("matrix A", "matrix")) from None
