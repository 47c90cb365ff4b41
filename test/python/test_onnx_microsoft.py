"""What ONNX Runtime's optimizers and quantizers write."""

import re
import types

import numpy
import onnx
import pytest
import tenon.onnx
from checks import TARGET
from onnx.reference import ReferenceEvaluator
from onnx_checks import check, parse, randint, randn
from onnxruntime import quantization

f32, i32, u8 = numpy.float32, numpy.int32, numpy.uint8
HIDDEN = "float[B, L, 16]"
WEIGHTS = {
    "gamma": randn(16),
    "beta": randn(17)[1:],
    "w": randn(16, 48) / 4,
    "bias": randn(48),
    "levels": randint(64, 16, 48, dtype="int8", low=-64),
    "scale": f32(0.01),
    "zero": numpy.int8(3),
}


@pytest.mark.parametrize(
    "node",
    [
        "y = com.microsoft.Gelu(x)",
        "y = com.microsoft.BiasGelu(x, beta)",
        "y = com.microsoft.FastGelu(x, beta)",
        "y = com.microsoft.QuickGelu<alpha=1.0>(x)",
        "y = com.microsoft.SkipLayerNormalization(x, x, gamma, beta, gamma)",
        'n, "", "", y = com.microsoft.SkipSimplifiedLayerNormalization(x, x, gamma, beta)',
        "y = com.microsoft.SkipSimplifiedLayerNormalization<epsilon=0.1>(x, x, gamma)",
        "y = SimplifiedLayerNormalization(x, gamma)",
        "y = com.microsoft.FusedMatMul<alpha=0.5, transB=1>(x, x)",
        "y = com.microsoft.DynamicQuantizeMatMul(x, levels, scale, zero, bias)",
        "y = com.microsoft.Attention<num_heads=2, unidirectional=1>(x, w, bias)",
        "y = com.microsoft.Attention<num_heads=4, qkv_hidden_sizes=[8, 8, 32]>(x, w, bias, flags)",
        "y = com.microsoft.Attention<num_heads=2, scale=0.1>(x, w, bias, ends)",
        "y = com.microsoft.MultiHeadAttention<num_heads=2>(x, x, x, bias, flags)",
        """q, s, z = DynamicQuantizeLinear(x)
           y = com.microsoft.QAttention<num_heads=2>(q, levels, bias, s, scale, ends, z, zero)""",
    ],
)
def test_layers_of_an_encoder(node):
    graph = f"({HIDDEN} x, int32[B, L] flags, int32[B] ends) => (float[B, L, ?] y) {{ {node} }}"
    ends = i32([5, 2, 1])
    check(
        parse(graph, 14, **WEIGHTS), [randn(3, 5, 16), i32(numpy.arange(5) < ends[:, None]), ends]
    )


def test_embeddings():
    graph = f"""(int32[B, L] ids, int32[B, L] kinds, int32[B, L] mask)
            => ({HIDDEN} y, int32[B] n) {{
        y, n = com.microsoft.EmbedLayerNormalization(ids, kinds, t, t, t, gamma, beta, mask)
    }}"""
    arrays = [randint(9, 2, 3, dtype=i32), i32([[0, 1, 1], [0, 0, 1]]), i32([[1, 1, 0], [1, 1, 1]])]
    check(parse(graph, t=randn(9, 16), **WEIGHTS), arrays)


def test_attention_with_a_past():
    graph = f"""({HIDDEN} x, float[2, B, 2, P, 8] past) => ({HIDDEN} y, float[2, B, 2, ?, 8] now) {{
        y, now = com.microsoft.Attention<num_heads=2, unidirectional=1>(x, w, bias, , past)
    }}"""
    check(parse(graph, **WEIGHTS), [randn(2, 3, 16), randn(2, 2, 2, 4, 8)])


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(interleaved):
    attributes = f"interleaved={interleaved}, num_heads=2, rotary_embedding_dim=4"
    graph = f"""({HIDDEN} x, int64[B, L] at) => ({HIDDEN} y) {{
        y = com.microsoft.RotaryEmbedding<{attributes}>(x, at, cos, sin)
    }}"""
    check(parse(graph, cos=randn(9, 2), sin=randn(10, 2)[1:]), [randn(2, 3, 16), randint(9, 2, 3)])


@pytest.mark.parametrize("attributes", ["do_rotary=1", "local_window_size=2"])
def test_group_query_attention(attributes):
    cache = "float[B, 2, P, 16]"
    graph = f"""(float[B, L, 128] x, {cache} k, {cache} v, int32[B] last, int32 total)
            => (float[B, L, 64] y, float[B, 2, T, 16] keys, float[B, 2, T, 16] values) {{
        y, keys, values = com.microsoft.GroupQueryAttention<
            num_heads=4, kv_num_heads=2, {attributes}>(
            x, , , k, v, last, total, cos, sin)
    }}"""
    model, past = parse(graph, cos=randn(9, 8), sin=randn(10, 8)[1:]), randn(2, 1, 2, 4, 16)
    prompt = [randn(2, 5, 128), *randn(2, 2, 2, 0, 16), i32([4, 4]), i32(5)]
    check(model, prompt, [randn(1, 1, 128), *past, i32([4]), i32(5)])


@pytest.mark.parametrize(
    ("bits", "inputs"), [(4, "x, w, s"), (4, "x, w, s, zeros"), (8, "x, w, s, zeros")]
)
def test_packed_weights(bits, inputs):
    graph = f"""(float[B, 80] x) => (float[B, 24] y) {{
        y = com.microsoft.MatMulNBits<K=80, N=24, bits={bits}, block_size=32>({inputs})
    }}"""
    packed = {"w": (24, 3, 4 * bits), "zeros": (24, 2 if bits == 4 else 3)}
    weights = {name: randint(256, *shape, dtype=u8) for name, shape in packed.items()}
    check(parse(graph, s=randn(24, 3), **weights), [randn(5, 80)])


@pytest.mark.parametrize("x_dtype", ["uint8", "int8"])
@pytest.mark.parametrize("w_dtype", ["uint8", "int8"])
def test_integer_ops_are_exact(x_dtype, w_dtype):
    graph = f"""({x_dtype}[N, 4, 5, 6] x, {x_dtype} z)
            => (int32[N, 4, 5, 3] y, int32[N, 6, 5, 6] c) {{
        y = MatMulInteger(x, m, z, columns)
        c = ConvInteger<group=2, pads=[1, 2, 1, 0]>(x, w, z, zero)
    }}"""
    shapes = {"m": (6, 3), "columns": (3,), "w": (6, 2, 3, 3), "zero": ()}
    weights = {name: randint(256, *shape, dtype=w_dtype) for name, shape in shapes.items()}
    model, feed = (
        parse(graph, **weights),
        {"x": randint(256, 2, 4, 5, 6, dtype=x_dtype), "z": numpy.array(9, x_dtype)},
    )
    wanted = ReferenceEvaluator(model).run(None, feed)
    for got, want in zip(tenon.onnx.run_model(model, feed, target=TARGET), wanted, strict=True):
        numpy.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_a_quantized_network(form, tmp_path):
    graph = """(float[N, 8, 6, 6] x) => (float[N, 40] y) {
        c = Conv<pads=[1, 1, 1, 1]>(x, w, b)
        sum = Add(c, x)
        pooled = GlobalAveragePool(sum)
        flat = Flatten(pooled)
        y = Gemm<transB=1>(flat, m, n)
    }"""
    model = parse(graph, 13, w=randn(8, 8, 3, 3) / 8, b=randn(8), m=randn(40, 8), n=randn(40))
    x, path = randn(4, 8, 6, 6), tmp_path / "int8.onnx"
    batches = iter([{"x": x}])
    reader = types.SimpleNamespace(get_next=lambda: next(batches, None))
    settings = {"per_channel": True, "activation_type": quantization.QuantType.QUInt8}
    quantization.quantize_static(
        model, path, reader, quantization.QuantFormat[form], reduce_range=True, **settings
    )
    # An element on the edge between two levels may round either way.
    check(onnx.load(path), [x], error=0.02)
    native = tenon.onnx.load(path)._native
    native.run_passes("func.func(tenon-recognize-quantization)")
    products = re.findall(r"tenon\.(?:matmul|convolution) .*x(\w+)>$", str(native), re.MULTILINE)
    assert products == ["i32", "i32"]
