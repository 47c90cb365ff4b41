# ruff: noqa: F821 (lit provides `config` and `lit_config`)
import os
import platform
import sys

import lit.formats

config.name = "Tenon"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.dirname(__file__)
config.environment["PATH"] = os.pathsep.join(
    [
        config.tenon_tools,
        config.llvm_tools,
        os.path.dirname(sys.executable),
        config.environment["PATH"],
    ]
)
config.available_features.add(platform.machine())
config.environment["FILECHECK_OPTS"] = os.environ.get("FILECHECK_OPTS", "")
# LLVM is built without the sanitizers, so its allocators must not be poisoned.
config.environment["ASAN_OPTIONS"] = "allow_user_poisoning=0:allocator_may_return_null=1"

config.environment["TENON_CACHE_DIR"] = os.path.join(config.test_exec_root, "cache")

# Execution tests run on the target that `--param target=...` names.
target = lit_config.params.get("target", "cpu")
config.available_features.add(f"target={target}")
config.substitutions.append(("%target", target))
config.substitutions.append(("%run", f"tensor-run %s --target {target} --function"))
config.substitutions.append(("%python", sys.executable))
include = os.path.join(config.test_source_root, "..", "include")
config.substitutions.append(("%cxx", f"{config.cxx} -std=c++20 -O1 -I {include}"))
config.substitutions.append(("%cc", config.cxx.replace("clang++", "clang")))
config.substitutions.append(("%library", config.tenon_runtime))
config.recursiveExpansionLimit = 3
for name in ("CUDA_HOME", "CUDA_PATH", "CUDA_VISIBLE_DEVICES"):
    if name in os.environ:
        config.environment[name] = os.environ[name]
