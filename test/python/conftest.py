import pytest
import torch
from checks import TARGET


def pytest_collection_modifyitems(config, items):
    """A test runs on every target, unless it is marked with those that it is for."""

    def applies(item):
        return all(TARGET in mark.args for mark in item.iter_markers("targets"))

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
