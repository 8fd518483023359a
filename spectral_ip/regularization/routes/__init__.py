"""The ways to compute, and the one table that lists them in the order in which they are tried."""

from spectral_ip.regularization.routes.base import Route
from spectral_ip.regularization.routes.convex.route import Convex
from spectral_ip.regularization.routes.golub_kahan import GolubKahan
from spectral_ip.regularization.routes.rational_krylov import RationalKrylov
from spectral_ip.regularization.routes.self_adjoint.eigen import Eigen
from spectral_ip.regularization.routes.self_adjoint.lanczos import Lanczos
from spectral_ip.regularization.routes.spectral import Spectral
from spectral_ip.regularization.routes.truncation import Truncation

__all__ = ["ROUTES", "Route"]

ROUTES: list[Route] = [Convex(), Lanczos(), Eigen(), RationalKrylov(), Truncation(), GolubKahan(), Spectral()]
