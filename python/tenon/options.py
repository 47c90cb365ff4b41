"""The options of a compilation."""

import dataclasses
import functools
import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tenon import _native


@functools.cache
def _find_spare_libdevice() -> str:
    """PyTorch's CUDA builds come with Triton, which has a copy, and often with no toolkit."""
    triton = importlib.util.find_spec("triton")
    if not triton or not triton.origin:
        return ""
    path = Path(triton.origin).with_name("backends") / "nvidia/lib/libdevice.10.bc"
    return str(path) if path.is_file() else ""


#: The compiler's own options that a user may give, with their defaults.
_COMPILER_DEFAULTS = {each.name: each.default for each in _native.options() if each.in_python}
HOST_TARGET = str(_COMPILER_DEFAULTS.pop("target"))


@dataclasses.dataclass(frozen=True)
class Options:
    """What `torch.compile(..., options={...})` may hold."""

    #: If empty, the device of the graph's tensors decides.
    target: str = ""
    fallback: bool = True
    freezing: bool = False
    cuda_graphs: bool = False
    #: The rest, which only the compiler reads.
    compiler: Mapping[str, str | bool] = dataclasses.field(default_factory=dict)

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> "Options":
        own = {
            name: getattr(cls, name) for name in ("target", "fallback", "freezing", "cuda_graphs")
        }
        defaults = own | _COMPILER_DEFAULTS
        for name, value in given.items():
            if name not in defaults:
                raise ValueError(f"Tenon has no option {name!r}; it has {', '.join(defaults)}")
            if not isinstance(value, kind := type(defaults[name])):
                raise TypeError(f"Tenon's option {name!r} is a {kind.__name__}, not {value!r}")
        rest = {name: value for name, value in given.items() if name not in own}
        return cls(**{name: given[name] for name in own if name in given}, compiler=rest)

    def for_compiler(self) -> dict[str, str]:
        target = self.target or HOST_TARGET
        settings = {**_COMPILER_DEFAULTS, **self.compiler, "target": target}
        if _native.reads_option(target, "spare_libdevice"):
            settings["spare_libdevice"] = _find_spare_libdevice()
        return spell(settings)


def spell(options: Mapping[str, str | bool]) -> dict[str, str]:
    """As the C API takes them."""
    return {
        name: str(value).lower() if isinstance(value, bool) else value
        for name, value in options.items()
    }
