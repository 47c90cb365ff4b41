"""Measures Tenon on the CPU, and prints the tables of the docs."""

import argparse
import logging
import warnings
from pathlib import Path

import decoders
import engines
import every_op
import first_call
import limits
import numerics
import peers
import torch
import training
import watching

SECTIONS = {
    "usual": peers.usual_sizes,
    "sizes": peers.other_sizes,
    "others": peers.other_kinds,
    "onnx": engines.engines,
    "imported": engines.imported_files,
    "int8": engines.in_int8,
    "decoders": decoders.beside_llama_cpp,
    "cache": decoders.cache_sizes,
    "unfrozen": peers.without_freezing,
    "attention": peers.long_attention,
    "operators": every_op.every_operator,
    "dynamic": peers.dynamic_sizes,
    "training": training.training_steps,
    "numerics": numerics.beside_eager,
    "watching": watching.watched_weights,
    "peak": limits.fma_peak,
    "rounding": limits.rounding,
    "busy": limits.busy_core,
    "bandwidth": limits.bandwidth,
    "calls": limits.direct_calls,
    "updates": limits.updates_in_place,
    "first": first_call.first_calls,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("-k", default="", help="only workloads whose name holds this")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--chart", type=Path, help="an .svg file for the usual sizes")
    settings = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.set_num_threads(settings.threads)
    torch.manual_seed(0)
    with torch.no_grad(), torch._inductor.config.patch(freezing=True):
        for section in settings.only:
            SECTIONS[section](settings)
