"""The route through a whole singular system."""

from dataclasses import replace

from spectral_ip.regularization.families.expansion import Expansion
from spectral_ip.regularization.families.fit import Fit
from spectral_ip.regularization.families.portrait import Vectors
from spectral_ip.regularization.model.model import Data, Model
from spectral_ip.regularization.routes.base import Request, Route
from spectral_ip.regularization.routes.linear import fitted

_BATCH_ENTRIES = 2**16


class Spectral(Route):
    """Expands a batch of columns in the singular vectors, which the operator finds by whatever structure it has."""

    direct = True

    def accepts(self, request: Request, model: Model) -> bool:
        return True

    def fit(self, request: Request, data: Data) -> Fit:
        form = data.model.form
        system = form.system
        vectors = form.kept(
            "vectors", lambda: Vectors(form.detached(), replace(form.operator.svd(), cutoff=system.cutoff))
        )
        batch = max(_BATCH_ENTRIES // max(len(system.sigma), 1), 1)
        return fitted(request, Expansion.exact(data.columns(slice(batch)), system, vectors))
