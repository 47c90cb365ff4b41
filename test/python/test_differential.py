import pytest
import tenon
import torch
from checks import TARGET
from generator import Generator
from shrink import shrink
from sweep import check_seed

COUNT = {"cpu": 300, "cuda-emulated": 60}.get(TARGET, 20)


@pytest.mark.parametrize("first", range(0, COUNT, 10))
def test_programs_agree_with_eager_and_the_interpreter(first):
    failures = [check_seed(seed, TARGET) for seed in range(first, first + 10)]
    assert not any(failures), "\n".join(filter(None, failures))


@pytest.mark.parametrize("exponent", [0.5, -0.5, 1.5])
def test_exponent_that_only_the_call_knows(exponent):
    b, x = tenon.Builder(), torch.tensor([-torch.inf, -0.0, 4.0])
    power = b.finish(b.tensor([3]) ** b.number()).compile(TARGET)
    torch.testing.assert_close(power(x, exponent), x**exponent, equal_nan=True)


def test_slice_of_nothing_takes_a_dynamic_source():
    b = tenon.Builder()
    module = b.finish(b.slice_scatter(b.tensor([0, 4]), b.tensor([None, 2]), 1, 0, None, 2))
    assert module.compile(TARGET)(torch.ones(0, 4), torch.ones(0, 2)).shape == (0, 4)


@pytest.mark.targets("cpu")
def test_failure_shrinks_to_a_test_that_runs():
    def blame_products(program):
        return "cpu: wrong" if any("b.mul(" in text for text in program.steps.values()) else None

    programs = (Generator(seed, "cpu").program() for seed in range(100))
    large = next(each for each in programs if blame_products(each) and len(each.steps) > 8)
    small, _ = shrink(large, blame_products)
    assert len(small.steps) == 1 and blame_products(small)
    imports = "import tenon, torch\nfrom checks import assert_same\nfrom math import inf, nan\n"
    exec(f"{imports}{small.as_test()}\ntest_shrunk()", {})
