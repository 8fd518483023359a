import numpy as np
import pytest

import spectral_ip as sip


def test_rays_through_a_square_have_their_geometric_length():
    sinogram = sip.problems.parallel_beam(10, [0, 90, 45]) @ np.ones((10, 10))
    t = np.arange(sinogram.shape[1]) - (sinogram.shape[1] - 1) / 2
    assert sinogram[:2] == pytest.approx(np.tile(10.0 * (abs(t) < 5), (2, 1)))
    assert sinogram[2] == pytest.approx((10 * np.sqrt(2) - 2 * abs(t)).clip(0))


def test_sinogram_of_a_disc():
    x, y = np.arange(96) - 47.5, 47.5 - np.arange(96)[:, None]
    theta = np.radians([0, 17, 90, 140])[:, None]
    sinogram = sip.problems.parallel_beam(96, np.degrees(theta)) @ (np.hypot(x - 12, y + 7) < 30)
    t = np.arange(sinogram.shape[1]) - (sinogram.shape[1] - 1) / 2 - 12 * np.cos(theta) + 7 * np.sin(theta)
    chords = 2 * np.sqrt((30**2 - t**2).clip(0))
    assert np.linalg.norm(sinogram - chords) < 0.02 * np.linalg.norm(chords)


def test_deblurring_in_colour():
    problem = sip.problems.deblur(psf=1.0, image=sip.problems.phantom(40)[..., None] * [1, 0.5, 0.2])
    y = problem.noisy(0.001)
    assert problem.error(sip.solve(problem.operator, y).x) < 0.5 * problem.error(y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sip.problems.tomography(image=np.ones((3, 4))), "square"),
        (lambda: sip.problems.tomography(8, []), "angles is empty"),
        (lambda: sip.problems.deblur(8, -1), "sigma must be"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
