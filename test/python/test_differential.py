import pytest
from checks import TARGET
from generator import Generator
from shrink import shrink
from sweep import check_seed

COUNT = {"cpu": 300, "cuda-emulated": 60}.get(TARGET, 20)


@pytest.mark.parametrize("first", range(0, COUNT, 10))
def test_programs_agree_with_eager_and_the_interpreter(first):
    failures = [check_seed(seed, TARGET) for seed in range(first, first + 10)]
    assert not any(failures), "\n".join(filter(None, failures))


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
