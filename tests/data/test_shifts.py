import numpy as np
import pytest
import torch
from scipy import ndimage, stats

from infogap.data import shifts
from infogap.seeding import stream

ALTERING = [
    "rotate",
    "translate",
    "rotate_translate",
    "scale",
    "noise",
    "blur",
    "contrast",
    "occlusion",
]


def images(count=6, shape=(3, 11, 16)):
    return torch.rand(count, *shape, generator=stream("images"))


def uniform_draws(count):
    return (2 * torch.rand(count, generator=stream(0)) - 1).tolist()


@pytest.mark.parametrize("name", ALTERING)
def test_contract(name, definitions):
    shift, definition, x = getattr(shifts, name), definitions[name], images()
    assert torch.equal(shift(x, 0, stream(0)), x)
    for strength in (definition["strength"], definition["range"][1]):
        shifted = shift(x, strength, stream(0))
        assert shifted.shape == x.shape
        assert 0 <= shifted.min() <= shifted.max() <= 1 + 1e-6
        assert not torch.equal(shifted, x)
        assert torch.equal(shifted, shift(x, strength, stream(0)))
    assert torch.equal(x, images())


def test_rotation_is_scipys_on_oblong_images():
    x = images()
    for image, turned, draw in zip(
        x, shifts.rotate(x, 45, stream(0)), uniform_draws(6), strict=True
    ):
        expected = ndimage.rotate(image, 45 * draw, (1, 2), False, order=1, mode="grid-constant")
        np.testing.assert_allclose(turned, expected, atol=1e-5)


def test_zoom_is_scipys():
    x, centre = images(), np.array([0, 5, 7.5])
    for image, zoomed, draw in zip(x, shifts.scale(x, 1, stream(0)), uniform_draws(6), strict=True):
        step = np.array([1, 2**-draw, 2**-draw])
        expected = ndimage.affine_transform(
            image, step, centre - step * centre, order=1, mode="grid-constant"
        )
        np.testing.assert_allclose(zoomed, expected, atol=1e-5)


def test_translation_is_uniform_on_whole_pixels():
    x = torch.zeros(6050, 1, 13, 15)
    x[:, 0, 6, 7] = 1
    moved = shifts.translate(x, 5, stream(0))
    assert (moved.sum((1, 2, 3)) == 1).all()
    counts = moved.sum((0, 1))[1:12, 2:13]
    assert counts.sum() == 6050
    assert stats.chisquare(counts.flatten()).pvalue > 0.001


def test_translation_fills_with_black():
    x = images()
    for image, moved in zip(x, shifts.translate(x, 2, stream(0)), strict=True):
        options = [
            ndimage.shift(image, (0, i, j), order=0) for i in range(-2, 3) for j in range(-2, 3)
        ]
        assert sum(np.array_equal(moved, option) for option in options) == 1


def test_the_papers_shift_turns_and_then_moves():
    generator = stream(0)
    expected = shifts.translate(shifts.rotate(images(), 45, generator), 5, generator)
    assert torch.equal(shifts.rotate_translate(images(), 1, stream(0)), expected)


def test_blur_is_scipys_with_borders_that_do_not_darken():
    def filtered(array):
        return ndimage.gaussian_filter(array, (0, 0, 1.5, 1.5), mode="constant", truncate=10)

    x = images()
    expected = filtered(x.numpy()) / filtered(np.ones(x.shape))
    np.testing.assert_allclose(shifts.blur(x, 1.5, stream(0)), expected, atol=1e-6)


def test_noise_has_its_deviation_and_only_pixels_saturate():
    noisy = shifts.noise(torch.ones(200, 200), 0.3, stream(0))
    assert stats.kstest(noisy.flatten(), stats.norm(1, 0.3).cdf).pvalue > 0.001
    assert shifts.noise(torch.ones(2, 1, 9, 9), 0.3, stream(0)).max() == 1


def test_contrast_shrinks_the_deviation_and_keeps_the_mean():
    x, axes = images(), (1, 2, 3)
    faded = shifts.contrast(x, 0.75, stream(0))
    torch.testing.assert_close(faded.std(axes), x.std(axes) / 4)
    torch.testing.assert_close(faded.mean(axes), x.mean(axes))


def test_occlusion_covers_its_share_anywhere():
    covered = shifts.occlusion(torch.ones(500, 2, 8, 12), 0.25, stream(0)) == 0
    assert (covered.sum((2, 3)) == 24).all()
    assert covered.any(0).all()


@pytest.mark.parametrize(
    ("strength", "counts"), [(4, [100, 50, 25]), (0.25, [25, 50, 100]), (1, [100] * 3)]
)
def test_class_balance_thins_geometrically_without_repeats(strength, counts):
    y = torch.arange(300) % 3
    kept = shifts.class_balance(y, strength, stream(0))
    assert y[kept].bincount().tolist() == counts
    assert len(kept.unique()) == sum(counts)
