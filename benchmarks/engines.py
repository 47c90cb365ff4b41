"""Tenon beside ONNX Runtime and OpenVINO, and beside the FMA peak, on the models."""

import argparse
import statistics
import tempfile
from pathlib import Path

import torch
import workloads
from limits import measure_peak
from timing import Call, bind, check, header, row, take_turns
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode


def _bind_engines(workload: workloads.Workload) -> list[Call]:
    import onnxruntime
    import openvino

    model, (argument,) = workload
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads = torch.get_num_threads()
    hints = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    with tempfile.TemporaryDirectory() as folder:
        torch.onnx.export(model, (argument,), path := Path(folder) / "model.onnx", verbose=False)
        session = onnxruntime.InferenceSession(path, options)
        request = openvino.Core().compile_model(path, "CPU", hints).create_infer_request()
    array = argument.numpy()
    feed = {session.get_inputs()[0].name: array}
    return [
        lambda: session.run(None, feed)[0],
        lambda: request.infer([array], share_inputs=True, share_outputs=True)[0],
    ]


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
