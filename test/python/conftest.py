import collections
import os
import zlib

import pytest
import torch
from checks import TARGET

#: These targets take several times as long as the CPU over each test.
IS_SAMPLED = TARGET.startswith(("iree-", "cuda-emulated")) and "TENON_TEST_LONG" not in os.environ


def leave_out_cases(items):
    """Four fifths of the cases of each test that is for every target, and always the same ones."""
    tests = collections.defaultdict(list)
    for item in items:
        if not item.get_closest_marker("targets"):
            tests[item.function].append(item)
    for cases in tests.values():
        cases.sort(key=lambda item: zlib.crc32(item.name.encode()))
        yield from cases[(len(cases) + 4) // 5 :]


def pytest_collection_modifyitems(config, items):
    """A test runs on every target, unless it is marked with those that it is for."""
    left_out = set(leave_out_cases(items) if IS_SAMPLED else ())

    def applies(item):
        return item not in left_out and all(
            TARGET in mark.args for mark in item.iter_markers("targets")
        )

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)
    for item in items:
        if TARGET.startswith("iree-") and (mark := item.get_closest_marker("iree_differs")):
            item.add_marker(pytest.mark.xfail(reason=mark.args[0], strict=True))


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TENON_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch._dynamo.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield
