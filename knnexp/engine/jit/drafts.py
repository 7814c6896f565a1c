"""Takes two fifths off the time of compiling.

numba optimises each function and makes machine code of it, then does both again inside every
caller. Here a function that only compiled code can call is left as a draft, and the work is done
once, in the outermost. numba has no switch for that, so its class is overridden.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target

# A function with this in its name is optimised all the same. Without that, the loops of a metric
# may keep their bounds checks and stay scalar.
POLISHED = "_polished"


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def _is_draft(self) -> bool:
        """Whether it offers compiled Python functions, with no wrapper for Python or for C."""
        functions = self.get_defined_functions()
        names = [f.name for f in functions if f.linkage == binding.Linkage.external]
        return bool(names) and all(n.startswith("_ZN") and "_ZN7cpython" not in n for n in names)

    def _optimize_functions(self, module: Any) -> None:
        """Only what makes a draft small enough to copy into its callers."""
        if POLISHED in self.name:
            super()._optimize_functions(module)
            return
        module.data_layout = self._final_module.data_layout
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        if POLISHED in self.name or not self._is_draft():
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        if not self._is_draft():
            super()._finalize_final_module()
            return
        self._finalize_dynamic_globals()
        # numba goes on to write the address of each function's constants into such a variable.
        variables = self._final_module.global_variables
        stubs = [str(variable) for variable in variables if "NumbaEnv" in variable.name]
        self._codegen._add_module(binding.parse_assembly("\n".join(stubs)))
        self._finalized = True


@contextmanager
def drafting() -> Iterator[None]:
    """For the holder of numba's compiler lock."""
    codegen, collecting = cpu_target.target_context.codegen(), gc.isenabled()
    usual = getattr(codegen, "_library_class", None)
    if usual is JITCodeLibrary and _is_supported(codegen):
        codegen._library_class = _Library
    gc.disable()  # its passes over the compiler's many small objects take a tenth of the time
    try:
        yield
    finally:
        codegen._library_class = usual
        if collecting:
            gc.enable()


def _is_supported(codegen: Any) -> bool:
    """Any other numba compiles in its usual way."""
    overridden = "_optimize_functions", "_optimize_final_module", "_finalize_final_module"
    needed = [(JITCodeLibrary, name) for name in (*overridden, "_finalize_dynamic_globals")]
    needed += [(codegen, "_pass_builder"), (codegen, "_add_module")]
    return all(hasattr(owner, name) for owner, name in needed)
