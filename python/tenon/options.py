"""The options of a compilation."""

import dataclasses
import importlib.util
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def _find_libdevice() -> str:
    """PyTorch's CUDA builds come with Triton, which has a copy, and often with no toolkit."""
    triton = importlib.util.find_spec("triton")
    if not triton or not triton.origin or {"CUDA_HOME", "CUDA_PATH"} & os.environ.keys():
        return ""
    path = Path(triton.origin).with_name("backends") / "nvidia/lib/libdevice.10.bc"
    return str(path) if path.is_file() else ""


@dataclasses.dataclass(frozen=True)
class Options:
    """What `torch.compile(..., options={...})` may hold."""

    #: If empty, "cuda" for a graph with CUDA tensors, and else "cpu".
    target: str = ""
    fallback: bool = True
    freezing: bool = False
    fast_math: bool = False
    cpu: str = "host"
    tune: str = ""
    chip: str = ""
    tf32: bool = False
    libdevice: str = ""
    keep: str = ""
    dump: str = ""

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> "Options":
        defaults = dataclasses.asdict(cls())
        for name, value in given.items():
            if name not in defaults:
                raise ValueError(f"Tenon has no option {name!r}; it has {', '.join(defaults)}")
            if not isinstance(value, kind := type(defaults[name])):
                raise TypeError(f"Tenon's option {name!r} is a {kind.__name__}, not {value!r}")
        return cls(**given)

    def for_compiler(self) -> dict[str, str]:
        return {
            "target": self.target or "cpu",
            "cpu": self.cpu,
            "tune": self.tune,
            "fast_math": str(self.fast_math).lower(),
            "chip": self.chip,
            "keep": self.keep,
            "dump": self.dump,
            "tf32": str(self.tf32).lower(),
            "libdevice": self.libdevice or (_find_libdevice() if self.target == "cuda" else ""),
        }
