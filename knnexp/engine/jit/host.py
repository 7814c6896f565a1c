"""The processor that numba compiles for."""

import platform
from contextlib import suppress
from functools import cache

import numba
from llvmlite import binding


@cache
def host_features() -> frozenset[str]:
    """What it can do, in LLVM's words, with its family: `x86_64`, `aarch64` or another."""
    listed = numba.config.CPU_FEATURES
    if listed is None:
        listed = ""
        with suppress(RuntimeError):  # LLVM cannot tell on every system
            listed = binding.get_host_cpu_features().flatten()
    features = {feature[1:] for feature in listed.split(",") if feature.startswith("+")}
    if not numba.config.ENABLE_AVX:
        features = {feature for feature in features if not feature.startswith("avx")}
    family = binding.get_process_triple().partition("-")[0]
    return frozenset({*features, "aarch64" if family == "arm64" else family})


def host_description() -> str:
    """Machines that differ in this cannot share compiled code."""
    name = numba.config.CPU_NAME or binding.get_host_cpu_name()
    return repr((platform.system(), name, sorted(host_features())))
