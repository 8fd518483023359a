import os

# The tests are many small problems, run in parallel processes; BLAS threads would only compete.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=5, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_folder():
    if "SPECTRAL_IP_DATA" not in os.environ:
        pytest.skip("needs third-party data: set SPECTRAL_IP_DATA to the folder that holds measured/ and reference/")
    return Path(os.environ["SPECTRAL_IP_DATA"])
