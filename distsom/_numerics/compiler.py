"""Every use of a private part of Numba: machine code that can be stored, and that is optimised only once."""

import pickle
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite import binding

try:
    from numba.core import serialize
    from numba.core.codegen import JITCodeLibrary
    from numba.core.compiler import Compiler, CompileResult
    from numba.core.compiler_lock import global_compiler_lock
    from numba.core.registry import CPUDispatcher, cpu_target
    from numba.cpython.unsafe.numbers import trailing_zeros

    _as_parts, _from_parts = CompileResult._reduce, CompileResult._rebuild
    _ = JITCodeLibrary._optimize_functions, JITCodeLibrary._optimize_final_module, JITCodeLibrary._finalize_final_module
except (ImportError, AttributeError) as error:
    raise ImportError(
        f"This distsom does not know numba {numba.__version__}: {error}. "
        "Upgrade distsom, or install the numba that requirements/runtime.txt names."
    ) from None

__all__ = ["FEATURES", "HELPER_OPTIONS", "PROCESSOR", "TRIPLE", "Dispatcher", "global_compiler_lock", "trailing_zeros"]

TRIPLE, PROCESSOR, FEATURES = cpu_target.target_context.codegen().magic_tuple()
# Without Numba's runtime no function can allocate, and none counts references.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _KernelLibrary(JITCodeLibrary):
    """Numba optimises three times, in order to drop the counting of references. Here the last time is enough."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        options = binding.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization, options.slp_vectorization = True, False
        options.loop_interleaving = False  # It makes each loop several times as long, and rows are too short to gain.
        builder = binding.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _HelperLibrary(_KernelLibrary):
    """A helper is optimised as part of each kernel, and needs no machine code of its own."""

    codegen = SimpleNamespace(set_env=lambda *_: None)  # Only code that Python calls has an environment.

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelCompiler(Compiler):
    library_type = _KernelLibrary

    def compile_extra(self, function: Callable[..., object]) -> Any:
        self.state.library = self.library_type(self.state.targetctx.codegen(), function.__name__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _HelperCompiler(_KernelCompiler):
    library_type = _HelperLibrary


HELPER_OPTIONS = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True, "pipeline_class": _HelperCompiler}


class Dispatcher(CPUDispatcher):
    """A compiled function whose machine code can be taken out, and put back in another process."""

    def __init__(self, function: Callable[..., object]) -> None:
        options = _OPTIONS | {"nopython": True, "nogil": True}
        super().__init__(function, targetoptions=options, pipeline_class=_KernelCompiler)

    def code_for(self, types: tuple[Any, ...]) -> bytes:
        return serialize.dumps(_as_parts(self.overloads[types]))

    def install(self, code: bytes) -> None:
        """Unlike Numba's own cache, this does not import the rest of the compiler."""
        self.add_overload(_from_parts(self.targetctx, *pickle.loads(code)))
