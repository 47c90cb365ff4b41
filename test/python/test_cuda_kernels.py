import gpu_cases
import pytest
import torch
from checks import TARGET, assert_same, check, compile_whole, load

pytestmark = pytest.mark.targets("cuda", "cuda-emulated")
ORDERS = ["forward", "reverse", "7"]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", gpu_cases.CASES)
def test_schedule_in_any_order_of_threads(name, dynamic, monkeypatch):
    function, args = gpu_cases.make(name)
    compiled, want = compile_whole(function, dynamic), function(*args)
    for order in ORDERS[: 2 if "large" in name else None]:
        monkeypatch.setenv("TENON_EMULATOR_ORDER", order)
        assert_same(compiled(*args), want)


@pytest.mark.parametrize("name", ["product-large-bf16", "product-large-f32"])
def test_large_tiles_of_sm_80(name):
    function, args = gpu_cases.make(name)
    check(function, *args, chip="sm_80")


@pytest.mark.parametrize(
    "name", [name for name in gpu_cases.CASES if "200" in name or "rows" in name]
)
def test_sm_75(name):
    function, args = gpu_cases.make(name)
    check(function, *args, chip="sm_75", strides=False)


def product_with_epilogue(a, b, bias):
    return (a @ b + bias).relu()


#: Each has ragged tiles. Those with a K past 256 go round the ring of tiles more than once.
WARPGROUP_CASES = {
    "rows-by-rows": (product_with_epilogue, [(1290, 328), (328, 1288), (1288,)], torch.bfloat16),
    "columns-by-columns": (lambda a, b: a.T @ b.T, [(72, 1288), (1290, 72)], torch.half),
    "batched": (torch.matmul, [(3, 2, 520, 40), (3, 1, 40, 520)], torch.bfloat16),
}


@pytest.mark.parametrize("name", WARPGROUP_CASES)
def test_warpgroups_of_sm_90a(name, monkeypatch, capfd):
    if TARGET == "cuda" and torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("only Hopper has them")
    function, shapes, dtype = WARPGROUP_CASES[name]
    args = [torch.randn(shape).to(dtype) for shape in shapes]
    compiled, want = (
        compile_whole(function, chip="sm_90a"),
        function(*map(torch.Tensor.float, args)),
    )
    monkeypatch.setenv("TENON_EMULATOR_TRACE", "1")
    for order in ORDERS[:2]:
        monkeypatch.setenv("TENON_EMULATOR_ORDER", order)
        assert_same(compiled(*args), want.to(dtype))
    assert TARGET == "cuda" or "blocks of 288 threads" in capfd.readouterr().err


def test_one_dynamic_sort_serves_all_lengths():
    compiled = compile_whole(gpu_cases.sorts, dynamic=True)
    for number, shape in enumerate([(7, 5), (3, 2), (2, 1024), (2, 1025), (2, 2049)]):
        x = torch.randn(shape)
        with torch.compiler.set_stance("fail_on_recompile" if number else "default"):
            assert_same(compiled(x), gpu_cases.sorts(x))


@pytest.mark.parametrize("shape", [(72, 200, 80), (33, 75, 67)])
def test_f32_products_are_tf32_only_if_allowed(shape):
    args = [torch.randn(each) for each in gpu_cases.product_shapes(*shape)]
    want = gpu_cases.products(*(each.double() for each in args))
    for tf32, (least, most) in {False: (0, 1e-4), True: (1e-3, 5e-2)}.items():
        got = compile_whole(gpu_cases.products, tf32=tf32)(*args)
        for actual, expected in zip(got, want, strict=True):
            assert least <= (actual - expected).abs().max() < most


def test_one_dynamic_kernel_serves_all_rows():
    compiled = compile_whole(gpu_cases.norm, dynamic=True)
    for number, shape in enumerate([(7, 5), (3, 64), (40, 333), (2, 5000)]):
        args = torch.randn(shape), torch.randn(shape[1])
        with torch.compiler.set_stance("fail_on_recompile" if number else "default"):
            assert_same(compiled(*args), gpu_cases.norm(*args))


def test_index_past_32_bits_is_not_cut_short():
    with pytest.raises(RuntimeError, match="out of range"):
        compile_whole(torch.index_select)(torch.ones(4), 0, torch.tensor([2**32 + 1]))


def test_gpu_works_after_a_bad_index():
    def function(x, index):
        return x.add_(x[index])

    compiled, x = compile_whole(function), torch.arange(3.0)
    with pytest.raises(RuntimeError, match="out of range"):
        compiled(x, torch.tensor([0, 1, 3]))
    assert x.tolist() == [0, 1, 2]
    assert compiled(x, torch.tensor([2, 2, 0])).tolist() == [2, 3, 2]


BARRIERS = {
    "rows": ("tenon.sum %x [1] : !t -> !r", (3, 4096), (3,), 1, lambda x: x.sum(1)),
    "columns": ("tenon.sum %x [0] : !t -> !r", (512, 32), (32,), 1, lambda x: x.sum(0)),
    "scan": ("tenon.cumsum %x dim 1 : !t", (1, 4096), (1, 4096), 2, lambda x: x.cumsum(1)),
    "product": ("tenon.matmul %x, %x : (!t, !t) -> !r", (96, 96), (96, 96), 3, lambda x: x @ x),
}


@pytest.mark.skipif(TARGET != "cuda-emulated", reason="only the emulator can omit one")
@pytest.mark.parametrize("name", BARRIERS)
def test_each_barrier_is_missed(name, monkeypatch):
    op, shape, result, barriers, function = BARRIERS[name]
    types = [f"tensor<{'x'.join(map(str, each))}xf32>" for each in (shape, result)]
    source = f"""!t = {types[0]}
        !r = {types[1]}
        func.func @main(%x: !t) -> !r {{ %0 = {op} return %0 : !r }}"""
    x = torch.randint(9, shape).float()

    def is_right(omitted):
        monkeypatch.setenv("TENON_EMULATOR_WITHOUT_BARRIER", str(omitted))
        compiled, outcomes = load(source, tf32="true")["main"], []
        for order in ORDERS:
            monkeypatch.setenv("TENON_EMULATOR_ORDER", order)
            outcomes.append(compiled([x])[0].equal(function(x)))
        return all(outcomes)

    assert [is_right(omitted) for omitted in range(barriers + 1)] == [True] + [False] * barriers


@pytest.mark.parametrize("shape", [(0, 5), (3, 0), (3, 1)])
def test_sorts_of_next_to_nothing(shape):
    check(lambda x: (gpu_cases.sorts(x), x.topk(0)), torch.randn(shape), strides=False)


@pytest.mark.parametrize(("queries", "keys"), [(20, 0), (20, 1), (130, 17), (16, 200)])
def test_attention_gradients_where_queries_see_few_keys(queries, keys):
    shapes = gpu_cases.gradient_shapes(1, queries, keys, 16, 16)
    *operands, bias = (torch.randn(shape).half() for shape in shapes)
    bias[1], bias[2], bias[3, 1:] = -torch.inf, -1000, -torch.inf
    check(gpu_cases.attention_gradients, *operands, bias, strides=False)
