"""A sample of each sweep in test/differential. `./dev sweep` runs them whole."""

import subprocess
import sys

import edges
import errors
import extremes
import layouts
import operators
import pytest
from checks import ROOT, TARGET
from operators import Verdict

pytestmark = pytest.mark.filterwarnings("ignore")

OPERATORS = operators.database()
#: Each of these has been wrong.
SAMPLES = {
    layouts: """roll nn.functional.channel_shuffle nn.functional.conv_transpose2d
        nn.functional.pixel_shuffle nn.functional.pad.reflect nn.functional.group_norm cumsum""",
    errors: """nn.functional.binary_cross_entropy index_add index_copy nn.functional.max_unpool2d
        nn.functional.embedding_bag nanquantile take complex _segment_reduce.lengths""",
    extremes: "std var std_mean var_mean",
}


@pytest.mark.targets("cpu")
@pytest.mark.parametrize(
    ("sweep", "name"),
    [
        pytest.param(sweep, name, id=f"{sweep.__name__}-{name}")
        for sweep, names in SAMPLES.items()
        for name in names.split()
    ],
)
def test_operator(sweep, name):
    assert sweep.check(name, OPERATORS[name], TARGET, 1) in (Verdict.RIGHT, Verdict.EAGER)


@pytest.mark.targets("cpu")
@pytest.mark.parametrize("dtype", ["bfloat16", "int16", "int8"])
def test_a_tail_of_one_lane(dtype):
    """With AVX-512, LLVM stores a constant lane of a narrowed vector at its old width."""
    kinds = "transpose_rows|assign_transposed|narrow|convolution_channels|pad"
    cases = list(edges.cases(f"^({kinds}) {dtype}$"))
    failures = [edges.check(*case, [17, 33], False, {}) for case in cases]
    assert cases and not any(failures), failures


@pytest.mark.targets("cpu", "cuda-emulated")
def test_a_share_of_the_edges_between_guard_pages():
    command = [sys.executable, ROOT / "test/differential/edges.py", "--target", TARGET]
    subprocess.run([*command, "--sizes", "17", "65", "--share", "0.04"], check=True)
