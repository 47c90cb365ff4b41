import pytest
from programs import check_seed


@pytest.mark.parametrize("seed", [*range(45), 1146, 1155, 1164])
def test_random_program_matches_eager(seed):
    check_seed(seed)
