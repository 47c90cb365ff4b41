"""ONNX models with dynamic sizes, control flow and spelled-out layers."""

import numpy
import onnx
import pytest
import tenon
import tenon.onnx
from checks import TARGET
from onnx_checks import check, count_ops, parse, randint, randn

f32, i64 = numpy.float32, numpy.int64
on_cpu = pytest.mark.targets("cpu")


def test_shape_arithmetic_folds_into_sizes():
    model = parse(
        """(float[B, L, 12] x) => (float[B, 3, ?] y) {
            shape = Shape(x)
            batch = Gather(shape, zero)
            rows = Unsqueeze(batch, axes)
            length = Slice(shape, one, two)
            wide = Mul(length, four)
            wanted = Concat<axis=0>(rows, minus_one, wide)
            y = Reshape(x, wanted)
        }""",
        zero=0,
        **{
            name: [n]
            for name, n in {"axes": 0, "one": 1, "two": 2, "four": 4, "minus_one": -1}.items()
        },
    )
    text = str(tenon.onnx.load(model))
    assert text.count("= tenon.") == 1 and "-> tensor<?x3x?xf32>" in text
    check(model, [randn(2, 5, 12)], [randn(1, 1, 12)])


def test_a_dynamic_size_of_one_broadcasts():
    model = parse(
        "(float[A, B] x, float[C, 3] y) => (float[?, 3] z) { s = Add(x, y)\n z = Mul(s, x) }"
    )
    shapes = ((4, 3), 4), ((1, 3), 4), ((4, 1), 1), ((1, 1), 0)
    check(model, *([randn(*shape), randn(rows, 3)] for shape, rows in shapes))
    with pytest.raises(tenon.ExecutionError, match="Add for s: sizes do not broadcast"):
        tenon.onnx.run_model(model, [randn(2, 3), randn(4, 3)], target=TARGET)


def test_sizes_with_one_name_must_agree():
    model = parse("(float[N] x, float[N] y) => (float[N] z) { z = Add(x, y) }")
    with pytest.raises(tenon.ExecutionError, match=r"y: size 0 does not agree .* named N"):
        tenon.onnx.run_model(model, [randn(2), randn(3)], target=TARGET)


@pytest.mark.parametrize("step", [1, 2, -1, -3, 2**63 - 1])
def test_slices_of_a_dynamic_size(step):
    bounds = [(0, 2**63 - 1), (-2, 9), (1, -1), (-1, -(2**63)), (7, 2), (-9, 3), (4, -9)]
    nodes = [f"y{n} = Slice(x, start{n}, end{n}, axes, step)" for n in range(len(bounds))]
    weights = {
        f"{side}{n}": [x]
        for n, pair in enumerate(bounds)
        for side, x in zip(("start", "end"), pair, strict=True)
    }
    outputs = ", ".join(f"float[2, ?] y{n}" for n in range(len(bounds)))
    graph = f"(float[2, N] x) => ({outputs}) {{ {' '.join(nodes)} }}"
    prepared = tenon.onnx.prepare(parse(graph, axes=[1], step=[step], **weights), target=TARGET)
    for x in (randn(2, size) for size in (1, 5, 12)):
        for got, (start, end) in zip(prepared.run([x]), bounds, strict=True):
            # Unlike Python, ONNX starts a backward slice at the first element if it is before that.
            numpy.testing.assert_array_equal(got, x[:, max(start, -x.shape[1]) : end : step])


@pytest.mark.parametrize(
    "node",
    [
        'Conv<auto_pad="SAME_LOWER", strides=[2, 3]>(x, w)',
        "Conv<pads=[0, 2, 1, 0], dilations=[2, 1]>(x, w, b)",
        "ConvTranspose<strides=[2, 3], pads=[1, 0, 0, 2], output_padding=[1, 2]>(x, w, b)",
        "ConvTranspose<strides=[2, 2], dilations=[3, 2], group=2>(x, w)",
        'ConvTranspose<auto_pad="SAME_UPPER", strides=[2, 2]>(x, w)',
        "MaxPool<kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=1>(x)",
        'MaxPool<kernel_shape=[2, 3], strides=[2, 2], auto_pad="SAME_UPPER">(x)',
        "AveragePool<kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1, count_include_pad=1>(x)",
        "AveragePool<kernel_shape=[3, 3], pads=[0, 1, 2, 0], strides=[2, 2], ceil_mode=1>(x)",
        'Resize<mode="linear">(x, , scales)',
        'Resize<mode="cubic", antialias=1>(x, , scales)',
        'Resize<nearest_mode="floor", coordinate_transformation_mode="asymmetric">(x, , scales)',
        'Pad<mode="reflect">(x, pads)',
        "InstanceNormalization(x, b, b)",
        'Einsum<equation="bchw,dcij->bdhw">(x, w)',
    ],
)
def test_images_of_any_size(node):
    weights = {"w": randn(4, 4, 3, 3), "b": randn(4), "scales": f32([1, 1, 2, 0.5])}
    graph = f"(float[N, 4, H, W] x) => (float[?, ?, ?, ?] y) {{ y = {node} }}"
    model = parse(graph, pads=[0, 0, 2, -1, 0, 0, 1, 3], **weights)
    check(model, [randn(2, 4, 8, 6)], [randn(1, 4, 7, 10)])


def test_slices_of_an_empty_tensor_that_the_data_decides():
    model = parse("(float[0] x, int64[2] n) => (float[?] y, float[?] z) { y, z = Split(x, n) }")
    check(model, [randn(0), [0, 0]])


def test_a_spectrogram_of_a_signal_of_rank_two():
    model = parse(
        "(float[B, T] x) => (float[B, ?, 11, 2] y) { y = STFT(x, n, w) }", n=5, w=randn(20)
    )
    check(model, [randn(2, 63)])


def test_old_opsets():
    node = "(float[2, 3, 4] x) => (float[2, 3, 4] y) {{ y = {} }}".format
    check(parse(node("Softmax<axis=1>(x)"), 11), [randn(2, 3, 4)])
    check(parse(node("Clip<min=-0.5, max=0.25>(x)"), 6), [randn(2, 3, 4)])
    check(parse(node("Slice<starts=[0], ends=[9], axes=[2]>(x)"), 9), [randn(2, 3, 4)])


@pytest.mark.parametrize("dtype", ["uint16", "uint32", "uint64"])
def test_wide_unsigned_integers_use_their_top_bit(dtype):
    top = numpy.iinfo(dtype).max
    x, y = numpy.array([[top, top, 7, top // 2 + 1, 0], [3, top - 1, top, 2, 1]], dtype)
    wanted = {"Div": x // y, "Mod": x % y, "Max": numpy.maximum(x, y), "Less": x < y}
    for op, want in wanted.items():
        (got,) = tenon.onnx.run_node(onnx.helper.make_node(op, "xy", "z"), [x, y], target=TARGET)
        numpy.testing.assert_array_equal(got, want, strict=True)
    node = onnx.helper.make_node("Cast", "x", "z", to=onnx.TensorProto.FLOAT)
    numpy.testing.assert_array_equal(tenon.onnx.run_node(node, [x], target=TARGET)[0], f32(x))


def test_branches_of_different_sizes():
    graph = """(bool c, float[N] x) => (float[?] y) {
        picked = If<then_branch = a () => (float[?] t) { t = Concat<axis=0>(x, x) },
                    else_branch = b () => (float[2] e) { e = Identity(w) }>(c)
        y = Neg(picked)
    }"""
    check(parse(graph, w=randn(2)), [True, randn(3)], [False, randn(3)])


def test_a_loop_that_the_data_ends_grows_what_it_carries():
    graph = """(int64 most, float[N] x) => (float[?] all, float[?] totals) {
        all, totals = Loop<body = b (int64 i, bool c, float[?] v)
                => (bool on, float[?] w, float s) {
            w = Concat<axis=0>(v, x)
            s = ReduceSum<keepdims=0>(w)
            on = Less(s, limit)
        }>(most, yes, x)
    }"""
    model = parse(graph, yes=True, limit=f32(20))
    check(model, [100, f32([1, 2])], [2, f32([1, 2, 0])], [0, f32([1])])


def test_nested_loops_and_a_backward_scan():
    graph = """(int64 n, float[T, 3] x) => (float[3] last, float[3, T] all) {
        last, all = Scan<num_scan_inputs=1, scan_input_directions=[1], scan_output_axes=[1],
                         body = b (float[3] s, float[3] row) => (float[3] t, float[3] u) {
            t = Loop<body = c (int64 i, bool on, float[3] v) => (bool still, float[3] w) {
                still = Identity(on)
                sum = Add(v, row)
                w = Tanh(sum)
            }>(n, yes, s)
            u = Neg(t)
        }>(first, x)
    }"""
    check(parse(graph, yes=True, first=randn(3)), [2, randn(4, 3)], [0, randn(1, 3)])


@pytest.mark.parametrize(
    ("op", "gates", "attributes"),
    [
        ("RNN", 1, 'activations=["LeakyRelu", "Tanh"], activation_alpha=[0.3]'),
        ("GRU", 3, "linear_before_reset=1"),
        ("GRU", 3, "clip=0.5"),
        ("LSTM", 4, "input_forget=0"),
    ],
)
def test_recurrent_layers_on_padded_sequences(op, gates, attributes):
    graph = f"""(float[T, B, 3] x, int32[B] lengths) => (float[T, 2, B, 5] y, float[2, B, 5] h) {{
        y, h = {op}<hidden_size=5, direction="bidirectional", {attributes}>(x, w, r, b, lengths)
    }}"""
    model = parse(
        graph, w=randn(2, 5 * gates, 3), r=randn(2, 5 * gates, 5) / 2, b=randn(2, 10 * gates)
    )
    check(model, [randn(6, 3, 3), numpy.int32([6, 2, 4])], [randn(1, 1, 3), numpy.int32([1])])


def test_local_functions_pass_their_attributes_on():
    graph = """(float[N] x) => (float[N] y) { y = local.twice<slope=0.5>(x) }
        <domain: "local", opset_import: ["": 21, "local": 1]>
        twice <slope> (a) => (c) { b = local.once<own: float = @slope>(a)\n c = local.once(b) }
        <domain: "local", opset_import: ["": 21]>
        once <own: float = 0.25> (a) => (b) { b = LeakyRelu<alpha: float = @own>(a) }"""
    (got,) = tenon.onnx.run_model(parse(graph), f32([-8, 8]), target=TARGET)
    assert got.tolist() == [-1, 8]


def test_sequences_of_a_fixed_length():
    graph = """(float[3, N] x) => (float[?, ?] y, float[N] z) {
        rows = SplitToSequence<keepdims=0>(x)
        z = SequenceAt(rows, last)
        more = SequenceInsert(rows, z, first)
        fewer = SequenceErase(more)
        y = ConcatFromSequence<axis=1, new_axis=1>(fewer)
    }"""
    check(parse(graph, last=-1, first=0), [randn(3, 4)])


def test_spelled_out_layer_norm_and_gelu_become_ops():
    graph = """(float[N, 8] x) => (float[N, 8] y) {
        mean = ReduceMean<axes=[-1]>(x)
        d = Sub(x, mean)
        squares = Pow(d, two)
        variance = ReduceMean<axes=[%d]>(squares)
        shifted = Add(variance, eps)
        deviation = Sqrt(shifted)
        n = Div(d, deviation)
        scaled = Div(n, root)
        e = Erf(scaled)
        gate = Add(e, one)
        gated = Mul(n, gate)
        y = Mul(gated, half)
    }"""
    numbers = {"two": f32(2), "eps": f32(0.01), "one": f32(1), "half": f32(0.5)}
    for axis, root, count in (1, 2**0.5, 1), (0, 1.4, 0):
        model = parse(graph % axis, 11, root=f32(root), **numbers)
        assert count_ops(model, "layer_norm") == count_ops(model, "gelu") == count
        check(model, [randn(5, 8)])


@pytest.mark.parametrize("weights", ["p", "guarded"])
def test_spelled_out_attention_keeps_its_answer_where_every_key_is_hidden(weights):
    inputs = "float[B, 2, L, 8] q, float[B, 2, 8, L] k, float[B, 2, L, 8] v, float[B, 1, L, L] mask"
    graph = f"""({inputs}) => (float[B, 2, L, 8] y) {{
        scores = MatMul(q, k)
        scaled = Div(scores, root)
        masked = Add(scaled, mask)
        p = Softmax(masked)
        is_nan = IsNaN(p)
        guarded = Where(is_nan, zero, p)
        y = MatMul({weights}, v)
    }}"""
    model = parse(graph, root=f32(8**0.5), zero=f32(0))
    assert (count_ops(model, "attention"), count_ops(model, "softmax")) == (1, 0)
    query, mask = randn(2, 2, 5, 8), randn(2, 1, 5, 5)
    mask[0, 0, 1], mask[1, 0, 2], mask[1, 0, 3, 1:] = -numpy.inf, numpy.finfo("f").min, -numpy.inf
    query[1, 1, 4, 0] = numpy.nan
    check(model, [query, randn(2, 2, 8, 5), randn(2, 2, 5, 8), mask])


def test_random_ops_take_a_seed():
    graph = """(float[N] x) => (float[N] a, float[N] b, float[N] c) {
        a = RandomNormalLike<mean=2.0, scale=3.0>(x)
        b = RandomUniformLike<low=-1.0>(x)
        c = RandomUniformLike<low=-1.0>(x)
    }"""
    compiled, x = tenon.onnx.load(parse(graph)).compile(TARGET), randn(20000)
    normal, uniform, other = compiled(x, seed=numpy.array(1))
    numpy.testing.assert_allclose([normal.mean(), normal.std()], [2, 3], atol=0.1)
    assert -1 <= uniform.min() < -0.99 < 0.99 < uniform.max() < 1
    assert abs(numpy.corrcoef([normal, uniform, other]) - numpy.eye(3)).max() < 0.03
    assert (compiled(x, numpy.array(1))[0] == normal).all()
    assert (compiled(x)[0] != compiled(x)[0]).any()


def test_each_iteration_draws_anew():
    graph = """(int64 n) => (int32[?, 1, 500] y) {
        y = Loop<body = b (int64 i, bool c) => (bool d, int32[1, 500] u) {
            d = Identity(c)
            u = Multinomial<sample_size=500>(logits)
        }>(n, yes)
    }"""
    model = parse(graph, yes=True, logits=numpy.log(f32([[1, 1e-30, 3]])))
    drawn = tenon.onnx.load(model).compile(TARGET)(numpy.array(8), seed=numpy.array(0))
    assert len(numpy.unique(drawn, axis=0)) == 8
    numpy.testing.assert_allclose(numpy.bincount(drawn.ravel()), [1000, 0, 3000], rtol=0.1)


@on_cpu
def test_an_error_at_run_time_names_the_node(tmp_path):
    model = parse("(int64[N] i) => (float[N] y) { y = Gather(w, i) }", w=randn(4))
    model.graph.node[0].name = "/embed/Gather"
    with pytest.raises(tenon.BadIndexError, match=r"^/embed/Gather: "):
        tenon.onnx.run_model(model, i64([1, 4]))
    assert tenon.onnx.run_model(model, {"i": randint(4, 3)}).y.shape == (3,)

    model = parse("(float[N] x, float[M] y) => (float[?] z) { z = Add(x, y) }")
    model.graph.node[0].name = "/layer/Add"
    tenon.onnx.load(model).compile_library(tmp_path / "model.so")
    with pytest.raises(tenon.ExecutionError, match=r"^/layer/Add: sizes do not broadcast"):
        tenon.load(tmp_path / "model.so")(randn(2), randn(3))


@on_cpu
def test_the_backend_has_onnxs_interface():
    model = parse("(float[2] x) => (float[2] y) { y = Relu(x) }")
    assert tenon.onnx.supports_device("CPU") and not tenon.onnx.supports_device("TPU")
    assert tenon.onnx.supports_device("CUDA") in (False, True)
    assert tenon.onnx.is_compatible(model)
    assert not tenon.onnx.is_compatible(parse("(float[2] x) => (float[2] y) { y = local.f(x) }"))
    assert tenon.onnx.prepare(model).run([f32([-1, 2])])["y"].tolist() == [0, 2]
