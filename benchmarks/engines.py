"""Tenon beside ONNX Runtime and OpenVINO, and beside the FMA peak, on the models."""

import argparse
import statistics
import tempfile
import types
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import tenon
import torch
import workloads
from limits import measure_peak
from quantizing import quantize_with_pt2e
from timing import Call, bind, check, header, row, take_turns
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode


def _bind_engines(workload: workloads.Workload) -> list[Call]:
    import openvino

    model, (argument,) = workload
    hints = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": torch.get_num_threads()}
    with tempfile.TemporaryDirectory() as folder:
        torch.onnx.export(model, (argument,), path := Path(folder) / "model.onnx", verbose=False)
        session = _open_runtime(path)
        request = openvino.Core().compile_model(path, "CPU", hints).create_infer_request()
    array = argument.numpy()
    feed = {session.get_inputs()[0].name: array}
    return [
        lambda: session.run(None, feed)[0],
        lambda: request.infer([array], share_inputs=True, share_outputs=True)[0],
    ]


def _bind_int8_runtime(workload: workloads.Workload, is_dynamic: bool) -> Call:
    """ONNX Runtime's own quantization, with a scale for each channel of a weight."""
    from onnxruntime import quantization
    from onnxruntime.quantization.shape_inference import quant_pre_process

    model, (argument,) = workload
    with tempfile.TemporaryDirectory() as folder:
        source, path = Path(folder) / "f32.onnx", Path(folder) / "int8.onnx"
        torch.onnx.export(
            model, (argument,), source, input_names=["x"], external_data=False, verbose=False
        )
        quant_pre_process(source, source, skip_symbolic_shape=True)
        feed = {"x": argument.numpy()}
        if is_dynamic:
            quantization.quantize_dynamic(source, path, ["MatMul"], per_channel=True)
        else:
            batches = iter([feed])
            reader = types.SimpleNamespace(get_next=lambda: next(batches, None))
            unsigned = quantization.QuantType.QUInt8
            quantization.quantize_static(
                source, path, reader, per_channel=True, activation_type=unsigned
            )
        session = _open_runtime(path)
    return lambda: session.run(None, feed)[0]


def _find_error(call: Call, eager: Call) -> str:
    want = eager()
    return f"{(torch.as_tensor(call()) - want).norm() / want.norm():.1%}"


def in_int8(settings: argparse.Namespace) -> None:
    """A transformer's activations are quantized in each call, and a ResNet's by calibration."""
    header("int8, ms a call", "ONNX Runtime", "Tenon", "speedup", "error: ONNX Runtime", "Tenon")
    for name, is_dynamic in ("minilm", True), ("resnet18", False):
        if settings.k not in name:
            continue
        eager = bind(workload := getattr(workloads, f"model_{name}")())
        model, args = workload
        compiled = tenon.export(quantize_with_pt2e(model, *args, is_dynamic), args).compile()
        calls = [_bind_int8_runtime(workload, is_dynamic), partial(compiled, *args)]
        theirs, ours = take_turns(calls, pause=0.15)
        errors = [_find_error(call, eager) for call in calls]
        row(name, 1000 * theirs, 1000 * ours, theirs / ours, *errors)


def _open_runtime(path: str | Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    return onnxruntime.InferenceSession(path, options)


def _list_published() -> Iterator[tuple[str, str, list[dict[str, Any]]]]:
    """The name, the path and some inputs of files that others have exported."""
    from huggingface_hub import hf_hub_download

    def tokens(*shape: int) -> dict[str, Any]:
        ids = torch.randint(1000, 20000, shape).numpy()
        return {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}

    for name, file in ("minilm", "model"), ("minilm in int8", "model_quantized"):
        path = hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}.onnx")
        yield name, path, [tokens(1, 16), tokens(1, 128), tokens(8, 128)]
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    spoken = {
        "input": torch.randint(1, 100, (1, 100)),
        "input_lengths": torch.tensor([100]),
        "scales": torch.tensor([0.0, 1.0, 0.0]),
    }
    feed = {name: x.numpy() for name, x in spoken.items()}
    yield "piper", hf_hub_download("rhasspy/piper-voices", voice), [feed]


def imported_files(settings: argparse.Namespace) -> None:
    """Each published file is compiled once, for all its sizes."""
    header("file, ms a call", "ONNX Runtime", "Tenon", "speedup", "differs by")
    for name, path, feeds in _list_published():
        if settings.k not in name:
            continue
        session, compiled = _open_runtime(path), tenon.onnx.load(path).compile()
        for feed in feeds:
            calls = [partial(session.run, None, feed), partial(compiled, **feed)]
            want, (theirs, ours) = torch.as_tensor(calls[0]()[0]), take_turns(calls, pause=0.15)
            error = (torch.as_tensor(calls[1]()) - want).norm() / want.norm()
            sizes = " by ".join(map(str, next(iter(feed.values())).shape))
            row(f"{name}, {sizes}", 1000 * theirs, 1000 * ours, theirs / ours, f"{error:.0e}")

    header("model, ms a call", "through `torch.compile`", "through ONNX", "ratio")
    for name, make in workloads.find(settings.k).items():
        if not name.startswith("model_"):
            continue
        torch._dynamo.reset()
        eager = bind(workload := make())
        with tempfile.TemporaryDirectory() as folder:
            torch.onnx.export(*workload, path := Path(folder) / "model.onnx", verbose=False)
            imported = partial(tenon.onnx.load(path).compile(), *workload[1])
        check(imported, eager)
        traced, ours = take_turns([bind(workload, "tenon"), imported])
        row(name.partition("_")[2], 1000 * traced, 1000 * ours, ours / traced)


def _count_flops(eager: Call) -> int:
    """Of the matmuls and convolutions in their direct form."""
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        eager()
    return counter.get_total_flops()


def engines(settings: argparse.Namespace) -> None:
    header("model, ms a call", "ONNX Runtime", "OpenVINO", "Tenon", "speedup", "share of the peak")
    speedups = []
    for name, make in workloads.find(settings.k).items():
        if not name.startswith("model_"):
            continue
        torch._dynamo.reset()
        eager = bind(workload := make())
        calls = [*_bind_engines(workload), bind(workload, "tenon")]
        for call in calls:
            check(call, eager)
        *theirs, ours = times = take_turns(calls, pause=0.15)
        speedups.append(min(theirs) / ours)
        share = (
            1e-9 * _count_flops(eager) / ours / statistics.median(measure_peak() for _ in range(5))
        )
        row(name.partition("_")[2], *(1000 * each for each in times), speedups[-1], f"{share:.0%}")
    if speedups:
        print(f"\nGeometric mean: {statistics.geometric_mean(speedups):.2f}")
