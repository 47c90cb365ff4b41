"""The options of a compilation."""

import dataclasses
import functools
import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import Any


@functools.cache
def _find_spare_libdevice() -> str:
    """PyTorch's CUDA builds come with Triton, which has a copy, and often with no toolkit."""
    triton = importlib.util.find_spec("triton")
    if not triton or not triton.origin:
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
    deterministic: bool = False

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
        own = dataclasses.asdict(self) | {"target": self.target or "cpu"}
        del own["fallback"], own["freezing"]
        if self.target == "cuda":
            own["spare_libdevice"] = _find_spare_libdevice()
        return spell(own)


def spell(options: Mapping[str, str | bool]) -> dict[str, str]:
    """As the C API takes them."""
    return {
        name: str(value).lower() if isinstance(value, bool) else value
        for name, value in options.items()
    }
