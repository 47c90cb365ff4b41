"""Forward graphs, backward graphs and optimizer steps compile whole, and follow eager."""

import copy
import os

import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F
from checks import TARGET, assert_same, compile_whole
from torch import nn


@pytest.fixture(autouse=True)
def gradients(fresh_compiler):
    with torch.enable_grad():
        yield


def transformer():
    layer = nn.TransformerEncoderLayer(32, 4, 64, 0, "gelu", batch_first=True, norm_first=True)
    encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
    model = nn.Sequential(nn.Embedding(50, 32), encoder, nn.Linear(32, 50), nn.Flatten(0, 1))
    tokens = torch.randint(50, (4, 8, 12))
    return model, tokens, tokens.roll(1, -1).flatten(1), lambda ps: torch.optim.AdamW(ps, 3e-3)


def convolutional():
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.SiLU(), nn.MaxPool2d(2),
        nn.Conv2d(8, 16, 3, stride=2, groups=2), nn.Tanh(), nn.AdaptiveAvgPool2d(2), nn.Flatten(),
        nn.Linear(64, 5),
    )  # fmt: skip
    images, labels = torch.randn(4, 8, 3, 16, 16), torch.randint(5, (4, 8))
    return model, images, labels, lambda ps: torch.optim.SGD(ps, 0.03, momentum=0.9)


def train(model, inputs, labels, make_optimizer, compile, steps):
    optimizer = make_optimizer(model.parameters())
    loss_of = compile(lambda x, y: F.cross_entropy(model(x), y))
    update, losses = compile(optimizer.step), []
    for step in range(steps):
        optimizer.zero_grad()
        loss = loss_of(inputs[step % len(inputs)], labels[step % len(inputs)])
        loss.backward()
        update()
        losses.append(loss.detach())
    return torch.stack(losses)


def compile_all(function):
    """An optimizer's step has graph breaks."""
    return torch.compile(function, backend="tenon", options={"fallback": False, "target": TARGET})


@pytest.mark.parametrize("setup", [transformer, convolutional])
def test_the_loss_follows_eagers(setup):
    model, *rest = setup()
    steps = 50 if TARGET == "cpu" else 3
    want = train(copy.deepcopy(model), *rest, lambda function: function, steps)
    torch.testing.assert_close(train(model, *rest, compile_all, steps), want, rtol=1e-3, atol=1e-3)
    assert steps < 50 or want[-4:].mean() < 0.7 * want[:4].mean()


@pytest.mark.targets("cpu")
@pytest.mark.parametrize("foreach", [False, True])
@pytest.mark.parametrize("optimizer", ["SGD", "Adam", "RMSprop", "Adagrad"])
def test_an_optimizers_step_runs_no_kernel_of_pytorchs(optimizer, foreach):
    ours, theirs = (
        [torch.ones(3, 2, requires_grad=True), torch.ones(4, requires_grad=True)] for _ in "12"
    )
    kind = getattr(torch.optim, optimizer)
    compiled, eager = (
        kind(each, lr=0.1, weight_decay=0.1, foreach=foreach).step for each in (ours, theirs)
    )
    compiled = compile_all(compiled)
    for _ in range(3):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = other.grad = torch.randn_like(one)
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            compiled()
        eager()
    assert_same(ours, theirs)
    assert not [
        event.name
        for event in profile.events()
        if "aten::add" in event.name or "aten::_foreach" in event.name
    ]


def follow_eager_on_one_rank(rank, store):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(16, 600), nn.GELU(), nn.Linear(600, 600), nn.Linear(600, 5))
    inputs, labels = torch.randn(2, 8, 16), torch.randint(5, (2, 8))
    alone = copy.deepcopy(model)
    # With several buckets, Dynamo splits the graph between them.
    compiled = compile_all(nn.parallel.DistributedDataParallel(model, bucket_cap_mb=1))
    for _ in range(3):
        F.cross_entropy(compiled(inputs[rank]), labels[rank]).backward()
        F.cross_entropy(alone(inputs.flatten(0, 1)), labels.flatten()).backward()
        for each in model, alone:
            optimizer = torch.optim.SGD(each.parameters(), 0.1)
            optimizer.step()
            optimizer.zero_grad()
    assert_same(list(model.parameters()), list(alone.parameters()))
    dist.destroy_process_group()


@pytest.mark.targets("cpu")
def test_distributed_data_parallel(tmp_path):
    torch.multiprocessing.spawn(follow_eager_on_one_rank, (tmp_path / "store",), nprocs=2)


LAYERS = {
    "transposed": lambda: nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2),
    "spread": lambda: nn.ConvTranspose2d(4, 2, (2, 5), (2, 3), (3, 4), (1, 2), dilation=(2, 1)),
    "dilated": lambda: nn.Conv2d(4, 2, (3, 2), (2, 3), 2, (2, 1)),
    "average": lambda: nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False),
    "adaptive": lambda: nn.Sequential(nn.AdaptiveMaxPool2d(5), nn.AdaptiveAvgPool2d(3)),
    "bilinear": lambda: nn.Upsample(scale_factor=1.5, mode="bilinear"),
    "nearest": lambda: nn.Upsample(scale_factor=2),
    "norms": lambda: nn.Sequential(nn.GroupNorm(2, 4), nn.Mish(), nn.RMSNorm(7), nn.PReLU()),
    "padding": lambda: nn.Sequential(
        nn.ReflectionPad2d(2), nn.ReplicationPad2d(1), nn.ELU(), nn.Softshrink()
    ),
    "unfold": lambda: nn.Sequential(nn.PixelShuffle(2), nn.Unfold(3, stride=2), nn.LogSoftmax(1)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_gradients(name):
    layer, x = LAYERS[name](), torch.randn(2, 4, 8, 7, requires_grad=True)
    weights = torch.randn_like(layer(x))
    got, want = (
        (y, torch.autograd.grad(y, [x, *layer.parameters()], weights))
        for y in (compile_whole(layer)(x), layer(x))
    )
    assert_same(got, want, strides=False)
