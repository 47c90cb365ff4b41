"""FFTs, against NumPy's in f64."""

import numpy as np
import pytest
import tenon
import torch
from checks import TARGET, assert_same, check, compile_whole


def check_transforms(length, dtype="float32", rows=(1, 19), **options):
    complex_dtype = np.result_type(dtype, 1j)
    b = tenon.Builder()
    x, z = b.tensor([None, length], dtype), b.tensor([None, length], complex_dtype)
    half = b.tensor([None, length // 2 + 1], complex_dtype)
    results = b.fft(z), b.fft(z, inverse=True, scale=0.5), b.rfft(x, scale=3), b.irfft(half, length)
    function = b.finish(*results).compile(TARGET, **options)
    for count in rows:
        z = np.random.default_rng(count).normal(size=(count, 2 * length)).view(complex)
        x, half = z.real, z[:, : length // 2 + 1]
        got = function(x.astype(dtype), z.astype(complex_dtype), half.astype(complex_dtype))
        want = np.fft.fft(z), np.fft.ifft(z) * length / 2, np.fft.rfft(x) * 3
        for actual, expected in zip(got, [*want, np.fft.irfft(half, length) * length], strict=True):
            error = np.abs(actual - expected).max() / np.abs(expected).max()
            assert error < 12 * np.finfo(dtype).eps
        assert not got[2][:, 0].imag.any()


@pytest.mark.parametrize("length", [1, 2, 12, 17, 45, 64])
def test_short(length):
    check_transforms(length)


@pytest.mark.targets("cpu")
@pytest.mark.parametrize(
    ("length", "dtype", "cpu"),
    [
        (400, "float32", "host"),
        (2 * 7 * 11 * 13, "float32", "host"),
        (8192, "float32", "host"),
        (1000, "float64", "host"),
        (257, "float64", "host"),
        (600, "float32", "x86-64"),
    ],
)
def test_long(length, dtype, cpu):
    check_transforms(length, dtype, cpu=cpu)


@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
def test_several_dimensions(norm):
    def function(x):
        half = torch.fft.rfftn(x, dim=(2, 0), norm=norm)
        return (
            half,
            torch.fft.irfftn(half * 1j, (5, 6), (2, 0), norm),
            torch.fft.ifft2(x, norm=norm),
        )

    check(function, torch.randn(6, 3, 5))


@pytest.mark.targets("cpu")
def test_a_spectrogram_and_its_gradient():
    window, x = torch.hann_window(400), torch.randn(2, 3000, requires_grad=True)

    def loss(x):
        return torch.stft(x, 400, 160, window=window, return_complex=True).abs().square().mean()

    with torch.enable_grad():
        got, want = (torch.autograd.grad(each(x), x) for each in (compile_whole(loss), loss))
    assert_same(got, want)


@pytest.mark.targets("cpu")
def test_a_dynamic_length_stays_with_eager():
    with pytest.warns(tenon.FallbackWarning, match="an FFT whose length is dynamic"):
        check(lambda x: torch.fft.fft(x * 2), torch.randn(3, 8), dynamic=True, fallback=True)


def test_a_spectrogram_with_both_sides():
    def spectrum(x, window):
        return torch.stft(x, 15, 4, window=window, onesided=False, return_complex=True)

    check(spectrum, torch.randn(2, 60), torch.hann_window(15))
