"""Adjoints, multiples, sums and products of operators."""

from __future__ import annotations

import functools
import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from spectral_ip import operators as ops
from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.threads import row_blocks
from spectral_ip.linalg.transforms import Symbol, combine
from spectral_ip.operators.base import Operator
from spectral_ip.operators.hooks import Finer, Pencil, RightInverse
from spectral_ip.spaces import Block, CoordinateSpace, Space

if TYPE_CHECKING:
    from spectral_ip.operators.rkhs.sampling import SamplingOperator
    from spectral_ip.operators.singular import SingularSystem

_CANCELLED = 1e-12


class Adjoint(Operator):
    """A*."""

    exact_transpose = rearranges = True

    def __init__(self, operator: Operator) -> None:
        super().__init__(operator.codomain, operator.domain)
        self.parts = (operator,)

    @property
    def H(self) -> Operator:
        return self.parts[0]

    def matmat(self, block: Block) -> Block:
        return self.H.adjmat(block)

    def rmatmat(self, block: Block) -> Block:
        return self.domain.lower(self.H.matmat(self.codomain.riesz(block)))

    def adjmat(self, block: Block) -> Block:
        return self.H.matmat(block)

    def structure(self) -> SingularSystem | None:
        return self.H.cheap_svd and self.H.cheap_svd.H

    def _dense_svd(self) -> SingularSystem:
        return self.H.svd().H

    def _identity_part(self) -> complex:
        return self.H._identity_part().conjugate()

    def _sampled(self, sampling: SamplingOperator) -> Operator | None:
        return self.H._adjoint_sampled(sampling)

    def _symbol(self) -> Symbol | None:
        symbol = self.H._symbol()
        return symbol and replace(symbol, values=symbol.values.conj())

    def _refined(self, finer: Finer) -> Operator:
        return self.H._refined(finer).H

    def _trace(self) -> complex:
        return self.H.trace().conjugate()

    def _inverse(self) -> Operator:
        return self.H.inv().H


class Scaled(Operator):
    """cA."""

    exact_transpose = rearranges = True

    def __init__(self, scalar: complex, operator: Operator) -> None:
        super().__init__(operator.domain, operator.codomain)
        self.scalar, self.operator, self.parts = scalar, operator, (operator,)

    def matmat(self, block: Block) -> Block:
        return self.operator.matmat(block) * self.scalar

    def rmatmat(self, block: Block) -> Block:
        return self.operator.rmatmat(block) * self.scalar.conjugate()

    def structure(self) -> SingularSystem | None:
        return self.operator.cheap_svd and self.operator.cheap_svd.scaled(self.scalar)

    def _dense_svd(self) -> SingularSystem:
        return self.operator.svd().scaled(self.scalar)

    def _matrix(self) -> Array:
        return self.scalar * self.operator._matrix()

    def _identity_part(self) -> complex:
        return self.scalar * self.operator._identity_part()

    def _symbol(self) -> Symbol | None:
        symbol = self.operator._symbol()
        return symbol and symbol.scaled(self.scalar)

    def _modulus(self) -> Symbol | None:
        modulus = self.operator._modulus()
        return modulus and modulus.scaled(abs(self.scalar))

    def squared_matmat(self, block: Array) -> Array | None:
        return self.operator.squared_matmat(block * abs(self.scalar) ** 2)

    def _interpolates(self) -> bool:
        return self.operator._interpolates()

    def _adjoint_sampled(self, sampling: SamplingOperator) -> Operator:
        return compose(sampling, self.operator.H) * self.scalar.conjugate()

    def _refined(self, finer: Finer) -> Operator:
        return Scaled(self.scalar, self.operator._refined(finer))

    def _trace(self) -> complex:
        return self.scalar * self.operator.trace()

    def _as_multiple(self) -> complex | None:
        multiple = self.operator._as_multiple()
        return multiple and self.scalar * multiple

    def _eigenpairs(self) -> tuple[Array, Operator] | None:
        found = self.operator._eigenpairs()
        return found and (self.scalar * found[0], found[1])

    def _inverse(self) -> Operator | None:
        return self.operator.inv() / self.scalar if self.scalar else None

    def _right_inverse(self) -> RightInverse | None:
        plain = self.operator._right_inverse() if self.scalar else None
        return plain and (plain[0] / abs(self.scalar), plain[1])

    def _pencil(self) -> Pencil | None:
        pencil = self.operator._pencil()
        return pencil and (pencil[0] * self.scalar, pencil[1])


class Sum(Operator):
    """A + B + …"""

    exact_transpose = True

    def __init__(self, *terms: Operator) -> None:
        super().__init__(terms[0].domain, terms[0].codomain)
        for term in terms:
            require_same(self.domain, term.domain, "add operators whose domains are")
            require_same(self.codomain, term.codomain, "add operators whose codomains are")
        self.parts = tuple(part for term in terms for part in (term.parts if isinstance(term, Sum) else [term]))

    def matmat(self, block: Block) -> Block:
        return sum((part.matmat(block) for part in self.parts[1:]), self.parts[0].matmat(block))

    def rmatmat(self, block: Block) -> Block:
        return sum((part.rmatmat(block) for part in self.parts[1:]), self.parts[0].rmatmat(block))

    def _matrix(self) -> Array:
        return sum((part._matrix() for part in self.parts[1:]), self.parts[0]._matrix())

    def _identity_part(self) -> complex:
        return sum(part._identity_part() for part in self.parts)

    def _symbol(self) -> Symbol | None:
        return combine(np.add, [part._symbol() for part in self.parts])

    def _sampled(self, sampling: SamplingOperator) -> Operator:
        return Sum(*(compose(sampling, part) for part in self.parts))

    def _fused(self, right: Operator) -> Operator | None:
        return Sum(*(compose(part, right) for part in self.parts)) if self._interpolates() else None

    def _interpolates(self) -> bool:
        return any(part._interpolates() for part in self.parts)

    def _adjoint_sampled(self, sampling: SamplingOperator) -> Operator:
        return Sum(*(compose(sampling, part.H) for part in self.parts))

    def _refined(self, finer: Finer) -> Operator:
        return Sum(*(part._refined(finer) for part in self.parts))

    def _trace(self) -> complex | None:
        # On an RKHS the terms' multiples of the identity may cancel.
        return sum(part.trace() for part in self.parts) if isinstance(self.domain, CoordinateSpace) else None

    def structure(self) -> SingularSystem | None:
        """Shift the eigenvalues of cI + B, where those of B may span more digits than its matrix holds."""
        shifts = [part._as_multiple() for part in self.parts]
        others = [part for part, shift in zip(self.parts, shifts, strict=True) if shift is None]
        if len(others) != 1 or self._symbol() is not None or (found := others[0]._eigenpairs()) is None:
            return None
        values = found[0] + sum(shift for shift in shifts if shift is not None)
        # What cancels to rounding error is 0.
        return _from_eigenpairs(np.where(np.abs(values) > _CANCELLED * np.abs(found[0]), values, 0), found[1])

    def _pencil(self) -> Pencil | None:
        pencils = [pencil for part in self.parts if (pencil := part._pencil()) is not None]
        masses = [mass for _, mass in pencils if mass is not None]
        if len(pencils) < len(self.parts) or any((mass != masses[0]).nnz for mass in masses[1:]):
            return None
        terms = [masses[0] @ matrix if masses and mass is None else matrix for matrix, mass in pencils]
        return sum(terms[1:], terms[0]), masses[0] if masses else None


class Product(Operator):
    """A B …, with the factors as given; `compose` builds one after simplifying."""

    exact_transpose = True

    def __init__(self, *factors: Operator) -> None:
        super().__init__(factors[-1].domain, factors[0].codomain)
        self.parts, self.monomial = factors, all(factor.monomial for factor in factors)

    def matmat(self, block: Block) -> Block:
        return functools.reduce(lambda x, part: part.matmat(x), reversed(self.parts), block)

    def rmatmat(self, block: Block) -> Block:
        return functools.reduce(lambda y, part: part.rmatmat(y), self.parts, block)

    def _matrix(self) -> Array:
        """Start from the first dense factor if the others keep its size: that saves a product with the identity."""
        at = next((i for i, part in enumerate(self.parts) if isinstance(part._entries(), np.ndarray)), None)
        if at is not None:
            (m, n), left, right = self.shape, self.parts[:at], self.parts[at + 1 :]
            if all(_is_like(part, m) for part in left) and all(_is_like(part, n) for part in right):
                middle = _times(self.parts[at]._matrix(), Product(*right)) if right else self.parts[at]._matrix()
                return Product(*left).matmat(middle) if left else middle
        return super()._matrix()

    def _identity_part(self) -> complex:
        return math.prod(part._identity_part() for part in self.parts)

    def _symbol(self) -> Symbol | None:
        first, *rest = self.parts
        if isinstance(first, Adjoint) and len(rest) == 1 and first.H is rest[0]:
            return combine(np.multiply, [rest[0]._modulus()] * 2)
        return combine(np.multiply, [part._symbol() for part in self.parts])

    def structure(self) -> SingularSystem | None:
        found = self._eigenpairs()
        return _from_eigenpairs(*found) if found and self._symbol() is None else None

    def _eigenpairs(self) -> tuple[Array, Operator] | None:
        return self.parts[1]._squared_pairs() if len(self.parts) == 2 and self.parts[0].H is self.parts[1] else None

    def _trace(self) -> complex | None:
        traces = (part._trace_times([*self.parts[i + 1 :], *self.parts[:i]]) for i, part in enumerate(self.parts))
        return next((trace for trace in traces if trace is not None), None)

    def _modulus(self) -> Symbol | None:
        return combine(np.multiply, [self.parts[0]._modulus(), *(_absolute(part) for part in self.parts[1:])])

    def squared_matmat(self, block: Array) -> Array | None:
        # Each entry of the product must be one term, for its square to be the product of squares.
        if sum(not part.monomial for part in self.parts) > 1:
            return None
        result: Array | None = block
        for part in reversed(self.parts):
            result = None if result is None else part.squared_matmat(result)
        return result

    def _has_given_entries(self) -> bool:
        mixing = [part for part in self.parts if not part.monomial]
        return len(mixing) <= 1 and all(part._has_given_entries() for part in mixing)

    def _interpolates(self) -> bool:
        return self.parts[-1]._interpolates()

    def _adjoint_sampled(self, sampling: SamplingOperator) -> Operator:
        return functools.reduce(compose, [sampling, *(part.H for part in reversed(self.parts))])

    def _refined(self, finer: Finer) -> Operator:
        return functools.reduce(compose, [part._refined(finer) for part in self.parts])

    def _inverse(self) -> Operator | None:
        spaces = [self.codomain, *(part.domain for part in self.parts)]
        square = all(isinstance(X, CoordinateSpace) for X in spaces) and len({part.shape for part in self.parts}) == 1
        if not square or self._symbol() is not None or self._pencil() is not None:
            return None
        # A factor that is repeated, as in a power, is factorised once.
        inverses = {id(part): part for part in self.parts}
        inverses = {key: part.inv() for key, part in inverses.items()}
        return Product(*(inverses[id(part)] for part in reversed(self.parts)))

    def _pencil(self) -> Pencil | None:
        if len(self.parts) != 2 or not isinstance(self.domain, CoordinateSpace):
            return None
        left, right = self.parts
        if left.H is right:
            form, gram = right._quadratic_form(), self.domain.sparse_gram()
            return None if form is None or gram is None else (form, gram)
        first, second = left._pencil(), right._pencil()
        if first is None or second is None or second[1] is not None:
            return None
        return first[0] @ second[0], first[1]


def _from_eigenpairs(values: Array, vectors: Operator) -> SingularSystem:
    return ops.singular.SingularSystem.from_diagonal(vectors, values, vectors, "svd")


def _times(matrix: Array, right: Operator) -> Array:
    """Return matrix·right, some rows at a time, so that the only large array made is the result."""
    result = np.empty((len(matrix), right.shape[1]), np.result_type(matrix, right.dtype))
    for rows in row_blocks(len(matrix), max(2**19 // max(*right.shape, 1), 256)):
        result[rows] = right.rmatmat(matrix[rows].conj().T).conj().T
    return result


def _is_like(operator: Operator, size: int) -> bool:
    """Whether the operator's spaces are at most twice this size, and no user wrote its transpose."""
    fits = all(isinstance(X, CoordinateSpace) and X.dim <= 2 * size for X in (operator.domain, operator.codomain))
    return fits and _is_trusted(operator)


def _is_trusted(operator: Operator) -> bool:
    return operator.exact_transpose and all(map(_is_trusted, operator.parts))


def _absolute(operator: Operator) -> Symbol | None:
    symbol = operator._symbol()
    return symbol and symbol.modulus()


def compose(left: Operator, right: Operator) -> Operator:
    """Return left @ right, with scalars moved to the front and neighbouring factors fused where they can be."""
    require_same(left.domain, right.codomain, "compose: the left factor's domain and the right factor's codomain are")
    if isinstance(left, Scaled):
        return Scaled(left.scalar, compose(left.operator, right))
    if isinstance(right, Scaled):
        return Scaled(right.scalar, compose(left, right.operator))
    first, second = factors(left), factors(right)
    fused = first[-1]._fused(second[0])
    if fused is None:
        return Product(*first, *second)
    if fused is second[0] and len(first) == 1:
        return right
    return functools.reduce(compose, [*first[:-1], fused, *second[1:]])


def factors(operator: Operator) -> tuple[Operator, ...]:
    """Return the factors of a product, or the operator alone."""
    return operator.parts if isinstance(operator, Product) else (operator,)


def require_same(first: Space, second: Space, action: str) -> None:
    """Refuse two spaces that differ, though their shapes may agree."""
    if first != second:
        detail = " (their nodes or weights differ)" if repr(first) == repr(second) else ""
        raise ValueError(
            f"cannot {action} different spaces, {first} and {second}{detail}; "
            "asoperator(M, domain, codomain) gives a matrix its spaces"
        )
