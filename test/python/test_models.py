"""Real architectures compile whole, and none of PyTorch's kernels does any of their work."""

import pytest
import torch
from checks import compile_whole

transformers = pytest.importorskip("transformers")

SMALL = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
CONFIGS = {
    "BertModel": {**SMALL, "intermediate_size": 96},
    "GPT2Model": {"n_embd": 64, "n_layer": 2, "n_head": 4, "use_cache": False},
    "LlamaModel": {**SMALL, "intermediate_size": 96, "num_key_value_heads": 2, "use_cache": False},
    "ResNetModel": {"depths": [1, 2], "hidden_sizes": [32, 64], "embedding_size": 16},
    "ViTModel": {**SMALL, "intermediate_size": 96, "image_size": 64},
}
# What may pass between compiled code and its caller.
GLUE = {"aten::as_strided", "aten::view", "aten::_unsafe_view", "aten::empty", "aten::detach"}


@pytest.mark.parametrize("freezing", [False, True])
@pytest.mark.parametrize("architecture", CONFIGS)
def test_model(architecture, freezing):
    kind = getattr(transformers, architecture)
    model = kind(kind.config_class(**CONFIGS[architecture])).eval()
    if model.main_input_name == "pixel_values":
        given = {"pixel_values": torch.randn(2, 3, 64, 64)}
    else:
        mask = torch.arange(23) < torch.tensor([[23], [20], [9]])
        given = {"input_ids": torch.randint(1000, (3, 23)), "attention_mask": mask.long()}
    compiled = compile_whole(model, freezing=freezing)
    torch.testing.assert_close(compiled(**given)[0], model(**given)[0], rtol=1e-4, atol=1e-4)

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        compiled(**given)
    assert {event.name for event in profile.events() if event.name.startswith("aten::")} <= GLUE
