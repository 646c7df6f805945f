"""Hold the process to one core and one instruction set, and say what it ran on."""

import os
from datetime import date
from importlib.metadata import distributions
from typing import Any

CORES = os.sched_getaffinity(0)

WHOLE_LOOPS = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000000"
ENVIRONMENTS = {
    "native": {"XLA_FLAGS": WHOLE_LOOPS},
    "avx2": {
        "FASTFC_ISA": "avx2",
        "XLA_FLAGS": f"{WHOLE_LOOPS} --xla_cpu_max_isa=AVX2",
        "ATEN_CPU_CAPABILITY": "avx2",
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
        "ONEDNN_MAX_CPU_ISA": "AVX2",
        "NUMBA_CPU_NAME": "skylake",
        "NUMBA_CPU_FEATURES": "",
        "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
        "OPENBLAS_CORETYPE": "Haswell",
    },
}
LIBRARIES = ["numpy", "numba", "jax", "torch", "scikit-learn", "onnxruntime"]


def hold(isa: str) -> None:
    """Call this before any library loads: each sizes its thread pool and picks its kernels once."""
    os.environ.update(ENVIRONMENTS[isa])
    use_cores(1)


def use_cores(count: int) -> None:
    """Confine this thread, and those that it starts, to some of the cores it was given."""
    os.sched_setaffinity(0, sorted(CORES)[:count])


def describe(info: dict[str, Any]) -> str:
    """Turn pytest-benchmark's facts about the machine into a paragraph."""
    import fastfc

    cpu = info["cpu"]
    versions = {package.name: package.version for package in distributions()}
    libraries = ", ".join(f"{name} {versions.get(name, 'missing')}" for name in LIBRARIES)
    return (
        f"Measured on {date.today()}: {cpu['brand_raw']} (family {cpu.get('family')}, model "
        f"{cpu.get('model')}), {os.cpu_count()} cores, {info['system']}, fastfc's "
        f"{fastfc.show_config()['isa']} kernels.\nPython {info['python_version']}, {libraries}."
    )
