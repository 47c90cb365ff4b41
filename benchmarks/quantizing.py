"""A model in int8, by PyTorch 2's export quantization."""

import torch


def quantize_with_pt2e(
    model: torch.nn.Module, example: torch.Tensor, is_dynamic: bool
) -> torch.fx.GraphModule:
    """Weights have a scale for each channel. Activations have one, found ahead or in each call."""
    from torchao.quantization.pt2e import quantize_pt2e
    from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

    config = x86.get_default_x86_inductor_quantization_config(is_dynamic=is_dynamic)
    captured = torch.export.export(model, (example,)).module()
    # The quantizer fails on a layer whose result has no user.
    captured.graph.eliminate_dead_code()
    observed = quantize_pt2e.prepare_pt2e(captured, x86.X86InductorQuantizer().set_global(config))
    observed(example)
    return quantize_pt2e.convert_pt2e(observed)
