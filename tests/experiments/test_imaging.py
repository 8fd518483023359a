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


@pytest.mark.parametrize(("rays", "pitch", "centre"), [(90, 0.25, 40.3), (7, 1.7, 2.0), (21, 0.5, None)])
def test_a_detector_as_it_was_built(rays, pitch, centre):
    """Each ray's sum over a square of ones is the length of its chord, also where it runs along the pixels' edges."""
    n, angles = 9, np.array([0, 17, 45, 90, 133])
    found = sip.problems.parallel_beam(n, angles, rays=rays, pitch=pitch, centre=centre) @ np.ones((n, n))
    t = (np.arange(rays) - ((rays - 1) / 2 if centre is None else centre)) * pitch
    along = np.linspace(-n, n, 20001)[:, None]
    for row, theta in zip(found, np.radians(angles), strict=True):
        x, y = t * np.cos(theta) - along * np.sin(theta), t * np.sin(theta) + along * np.cos(theta)
        chords = 2 * n * np.mean(np.maximum(np.abs(x), np.abs(y)) < n / 2, axis=0)
        grazing = np.abs(t) == n / 2
        assert row[~grazing] == pytest.approx(chords[~grazing], abs=0.01)
