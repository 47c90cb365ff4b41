"""Pretrained models give eager's greedy tokens, and new tokens cost no compilation."""

import pytest
import torch
from checks import TARGET
from torch._dynamo.utils import counters

transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.targets("cpu")


def load(kind, name):
    try:
        return kind.from_pretrained(name)
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")


def check_generation(model, parts, **given):
    def generate(count):
        return model.generate(**given, do_sample=False, min_new_tokens=count, max_new_tokens=count)

    want = generate(16)
    for part in parts:
        options = {"fallback": False, "target": TARGET}
        part.forward = torch.compile(part.forward, backend="tenon", fullgraph=True, options=options)
    counters.clear()
    generate(4)
    graphs = counters["stats"]["unique_graphs"]
    assert generate(16).equal(want)
    assert counters["stats"]["unique_graphs"] == graphs > 0


def test_distilgpt2():
    name = "distilbert/distilgpt2"
    model = load(transformers.AutoModelForCausalLM, name)
    prompt = load(transformers.AutoTokenizer, name)("A compiler turns", return_tensors="pt")
    check_generation(model, [model], **prompt)


def test_t5_small():
    name = "google-t5/t5-small"
    model, tokenizer = (
        load(transformers.AutoModelForSeq2SeqLM, name),
        load(transformers.AutoTokenizer, name),
    )
    prompt = tokenizer("translate English to German: The house is small.", return_tensors="pt")
    check_generation(model, [model, model.encoder], **prompt)


def test_whisper_tiny():
    name = "openai/whisper-tiny"
    model = load(transformers.WhisperForConditionalGeneration, name)
    seconds = torch.arange(32000) / 16000
    sweep = torch.sin(2000 * seconds**2).numpy()
    extractor = load(transformers.AutoFeatureExtractor, name)
    features = extractor(sweep, sampling_rate=16000, return_tensors="pt").input_features
    check_generation(model, [model, model.model.encoder], input_features=features, language="en")
