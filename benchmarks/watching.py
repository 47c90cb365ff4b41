"""What it costs to watch frozen weights for changes."""

import argparse
import copy
from unittest import mock

import torch
import workloads
from tenon._native import FrozenState
from timing import bind, check, header, row, take_turns


def watched_weights(settings: argparse.Namespace) -> None:
    header("model, ms a call", "not watched", "pages tracked", "ratio", "all read", "ratio")
    for name, make in workloads.find("model_").items():
        if settings.k not in name:
            continue
        torch._dynamo.reset()
        model, arguments = make()
        # Linux tracks no writes to shared memory, so each call reads those weights.
        copies = [model, copy.deepcopy(model), copy.deepcopy(model).share_memory()]
        calls = [bind((each, arguments), "tenon") for each in copies]
        with mock.patch("tenon.freezing.FrozenState", lambda watches: FrozenState(watches=False)):
            calls[0]()
        for call in calls:
            check(call, bind((model, arguments)))
        plain, tracked, read = (1000 * each for each in take_turns(calls, turn=0.3))
        row(name.partition("_")[2], plain, tracked, tracked / plain, read, read / plain)
