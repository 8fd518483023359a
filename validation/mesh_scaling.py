"""Time and memory of the manual's heat-source problem as the mesh grows, beside SciPy's factorisation of its matrix.

It needs scikit-fem. Each measurement runs in a process of its own, so that its peak memory is its own.
Run it with OMP_NUM_THREADS=1, since it reports processor time.
"""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import skfem
from reporting import conclude
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree
from skfem.models.poisson import laplace, mass

import spectral_ip as sip

SIDES = (115, 365)


def assembled(side):
    """Return M, K, the inner nodes, the matrix that reads 600 thermometers, and the source, on an L-shaped plate."""
    mesh = skfem.MeshTri.init_tensor(*[np.linspace(-1, 1, side)] * 2)
    mesh = mesh.remove_elements(np.flatnonzero(mesh.p[:, mesh.t].mean(axis=1).min(axis=0) > 0))
    basis, sensors = skfem.Basis(mesh, skfem.ElementTriP1()), np.random.default_rng(0).uniform(-1, 1, (1200, 2))
    nearest = KDTree(mesh.p.T).query(sensors[sensors.min(axis=1) < 0][:600])[1]
    x, y = mesh.p
    source = np.exp(-12 * ((x + 0.5) ** 2 + (y - 0.4) ** 2)) - 0.6 * np.exp(-16 * ((x - 0.4) ** 2 + (y + 0.5) ** 2))
    inside, read = basis.complement_dofs(basis.get_dofs()), sparse.eye_array(basis.N, format="csr")[nearest]
    return mass.assemble(basis), laplace.assemble(basis), inside, read[:, inside], source


def factorise(M, K, inside, read, source):
    lu = splu(sparse.csc_array(K + M), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return lu.nnz


def invert(M, K, inside, read, source):
    X = sip.Euclidean(len(source), gram=M)
    A = sip.asoperator(read) @ sip.asoperator(K[inside][:, inside]).inv() @ sip.asoperator(M[inside], X)
    exact = A @ source
    y = exact + 0.01 * exact.std() * np.random.default_rng(1).standard_normal(len(exact))
    return X.norm(sip.solve(A, y, penalty=sip.Seminorm(K, X)).x - source) / X.norm(source)


def measured(job, problem):
    """Return the job's result, its CPU seconds, and the megabytes by which it raised the peak memory."""
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    result = job(*problem)
    return result, time.process_time() - start, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3


if __name__ == "__main__":
    rows = []
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"), max_tasks_per_child=1) as pool:
        print("| Unknowns | Factor's entries | One factorisation | Set-up and solve | Memory | Error |")
        for side in SIDES:
            problem = assembled(side)
            (entries, once, _), (error, seconds, memory) = (
                pool.submit(measured, job, problem).result() for job in (factorise, invert)
            )
            rows.append([entries, once, seconds, memory, error])
            cost = f"{entries:.2g} | {once:.2g} s | {seconds:.3g} s | {memory:.0f} MB"
            print(f"| {len(problem[-1]):,} | {cost} | {error:.1%} |")
    entries, once, seconds, memory, error = np.divide(rows[1], rows[0])
    conclude(
        {
            f"time grows {seconds:.1f}×, within 1.5 of one factorisation's {once:.1f}×": seconds < 1.5 * once,
            f"memory grows {memory:.1f}×, within 1.5 of the factor's {entries:.1f}×": memory < 1.5 * entries,
            f"the error changes {error:.2f}×, by under a tenth": abs(error - 1) < 0.1,
        }
    )
