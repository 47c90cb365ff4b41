"""Pretrained models give eager's greedy tokens, and new tokens cost no compilation."""

import pytest
import tenon
import torch
from checks import TARGET, assert_same, check, compile_whole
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


class FromWaveform(torch.nn.Module):
    """Whisper with its log-mel spectrogram, for the logits after some first tokens."""

    def __init__(self, name):
        super().__init__()
        self.model = load(transformers.WhisperForConditionalGeneration, name)
        filters = load(transformers.AutoFeatureExtractor, name).mel_filters
        self.register_buffer("filters", torch.tensor(filters.T, dtype=torch.float32))

    def forward(self, waveform, tokens):
        spectrum = torch.stft(
            waveform, 400, 160, window=torch.hann_window(400), return_complex=True
        )
        levels = (self.filters @ spectrum[..., :-1].abs() ** 2).clamp(min=1e-10).log10()
        features = (levels.maximum(levels.amax() - 8) + 4) / 4
        return self.model(features, decoder_input_ids=tokens, use_cache=False).logits


def test_whisper_from_the_waveform_compiles_whole_and_exports():
    model, seconds = FromWaveform("openai/whisper-tiny"), torch.arange(480000) / 16000
    args = (
        (torch.sin(100 * seconds**2) + 0.01 * torch.randn(480000))[None],
        torch.tensor([[50258, 50259]]),
    )
    want = model(*args)
    for compiled in compile_whole(model), tenon.export(model, args).compile():
        torch.testing.assert_close(compiled(*args), want, rtol=1e-3, atol=1e-3)


SMALL = {
    "vocab_size": 300,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.3,
}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}


def make_decoder(kind, **sizes):
    config = transformers.AutoConfig.for_model(kind, **SMALL, **sizes)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


@pytest.mark.parametrize(
    ("kind", "sizes", "cache", "samples"),
    [
        ("llama", {}, "static", True),
        ("qwen2", {}, "dynamic", True),
        ("mixtral", EXPERTS, "static", False),
        ("mixtral", EXPERTS, "dynamic", False),
    ],
)
def test_generate_on_a_padded_batch(kind, sizes, cache, samples):
    model, prompts = make_decoder(kind, **sizes), torch.randint(3, 300, (2, 11))
    mask = torch.arange(11) >= torch.tensor([[0], [4]])

    def generate():
        torch.manual_seed(1)
        return model.generate(
            prompts,
            attention_mask=mask.long(),
            cache_implementation=cache,
            do_sample=samples,
            min_new_tokens=8,
            max_new_tokens=8,
            pad_token_id=0,
        )

    want = generate()
    model.forward = compile_whole(model.forward, dynamic=None, freezing=True)
    assert generate().equal(want)


@pytest.mark.parametrize(("kind", "sizes"), [("llama", {}), ("mixtral", EXPERTS)])
def test_a_token_copies_no_cache_and_reads_only_its_filled_part(kind, sizes):
    model, tokens = make_decoder(kind, **sizes), torch.randint(300, (1, 21))
    cache = transformers.StaticCache(model.config, max_cache_len=1000)

    def step(tokens):
        return model(tokens, past_key_values=cache, logits_to_keep=1).logits

    step(tokens[:, :20])
    for layer in cache.layers:
        layer.keys[:, :, 21:] = layer.values[:, :, 21:] = torch.nan
    assert_same(compile_whole(step)(tokens[:, 20:]), model(tokens).logits[:, 20:])
    explanation = tenon.explain(step, tokens[:, 20:])
    assert not [remark for remark in explanation.remarks if remark.category == "in-place"]
    # No other op has a result as large as a cache.
    large = [each for each in explanation.compiled[0].kernels if "x1000x16" in each.result]
    assert large and all(kernel.ops[-1][1] == "index_put" for kernel in large)


def test_a_mixture_of_experts_exports():
    model, tokens = make_decoder("mixtral", **EXPERTS), torch.randint(300, (2, 9))
    compiled = tenon.export(model, (tokens,), {"use_cache": False}).compile()
    assert_same(compiled(tokens, use_cache=False).logits, model(tokens).logits)


@pytest.mark.parametrize("rows", [6, 70])
def test_grouped_matmul(rows):
    x, weight = torch.randn(rows, 16).bfloat16(), torch.randn(4, 24, 16).bfloat16()
    ends = torch.tensor([1, 1, rows - 2, rows], dtype=torch.int32)
    check(lambda x, w, ends: torch._grouped_mm(x, w.mT, ends), x, weight, ends, strides=False)
