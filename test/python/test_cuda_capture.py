"""Which graphs `mode="reduce-overhead"` records in CUDA graphs, and how."""

import inspect

import fake_cuda
import pytest
import torch
import torch.nn.functional as F
from checks import assert_same
from tenon.capturing import Capture, find_capturable_gpu
from torch._inductor import cudagraph_trees

emulated = pytest.mark.targets("cuda-emulated")


@emulated
@pytest.mark.parametrize(
    ("function", "gpu"),
    [
        (lambda x: F.dropout(x.relu()), 0),
        (lambda x: x.cpu() + 1, None),
        (lambda x: x.to("cuda:1") + 1, None),
        (lambda x: x.nonzero() + 1, None),
    ],
)
def test_only_work_on_one_gpu_is_captured(function, gpu):
    assert find_capturable_gpu(fake_cuda.trace(function, [torch.ones(4)])) == gpu


@pytest.fixture
def recordings(monkeypatch):
    """The arguments that PyTorch's recorder gets. It needs a GPU, so the call runs as it is."""
    found = []

    def record(*args, **kwargs):
        found.append(
            inspect.signature(cudagraph_trees.cudagraphify).bind(*args, **kwargs).arguments
        )
        return args[0]

    monkeypatch.setattr(cudagraph_trees, "cudagraphify_impl", record)
    return found


@emulated
def test_a_recording_for_each_setting(recordings):
    graph = fake_cuda.trace(lambda w, x: x.add_(w) * 2, [torch.ones(4), torch.ones(4)])
    settings = iter("aab")
    call = Capture(lambda: next(settings)).wrap(sum, graph, "inference", [0], is_whole=True)
    assert [call([1, n]) for n in range(3)] == [1, 2, 3]
    assert len(recordings) == 2
    wanted = {"static_input_idxs": [0], "mutated_input_idxs": (1,), "is_inference": True}
    assert recordings[0].items() >= wanted.items()


@emulated
@pytest.mark.parametrize(
    ("are_whole", "recorded"),
    [((True, True), [False, True]), ((True, False), [False]), ((False, True), [])],
)
def test_a_backward_pass_is_recorded_only_after_its_forward_pass(are_whole, recorded, recordings):
    graph, capture = fake_cuda.trace(torch.neg, [torch.ones(4)]), Capture(tuple)
    for role, is_whole in zip(("forward", "backward"), are_whole, strict=True):
        assert capture.wrap(sum, graph, role, [], is_whole)([5]) == 5
    assert [each["is_backward"] for each in recordings] == recorded


@pytest.mark.targets("cuda")
def test_reduce_overhead_replays_a_training_step():
    model = torch.nn.Sequential(torch.nn.Embedding(9, 64), torch.nn.Linear(64, 8)).cuda()
    compiled = torch.compile(model, backend="tenon", mode="reduce-overhead")
    for _ in range(4):
        x, outcomes = torch.randint(9, (32,), device="cuda"), []
        for each in (compiled, model):
            result = each(x)
            gradients = torch.autograd.grad(result.square().sum(), [*model.parameters()])
            outcomes.append([tensor.detach().clone() for tensor in (result, *gradients)])
        assert_same(*outcomes)
    assert any(cudagraph_trees.get_manager(0).get_roots())
