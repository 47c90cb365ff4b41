import pytest
from programs import check_seed


@pytest.mark.parametrize("seed", range(90))
def test_random_program_matches_eager(seed):
    check_seed(seed)
