"""The processor that numba compiles for."""

import platform
from contextlib import suppress
from functools import cache

import numba
from llvmlite import binding


@cache
def host_features() -> frozenset[str]:
    """List the processor's features, in LLVM's words, and its family, such as `x86_64`."""
    listed = numba.config.CPU_FEATURES
    if listed is None:
        listed = ""
        with suppress(RuntimeError):  # LLVM cannot tell on every system
            listed = binding.get_host_cpu_features().flatten()
    features = {feature[1:] for feature in listed.split(",") if feature.startswith("+")}
    if not numba.config.ENABLE_AVX:
        features = {feature for feature in features if not feature.startswith("avx")}
    family = binding.get_process_triple().partition("-")[0]
    if family == "arm64":
        family = "aarch64"
    return frozenset({*features, family})


def host_description() -> str:
    """Describe the machine. Machines whose descriptions differ cannot share compiled code."""
    name = numba.config.CPU_NAME or binding.get_host_cpu_name()
    return repr((platform.system(), name, sorted(host_features())))
