"""Builds the extensions, with the kernels compiled once for each instruction set and dtype."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import PlatformError

ENGINE = "fastfc.engine._loop"
SMALL_LOOPS = Path("fastfc/engine/_small.pyx")  # a module for each variant
# CFLAGS replaces Python's own flags, -O3 among them. The kernels fuse multiply-adds themselves.
FLAGS = ["-O3", "-g0", "-fno-math-errno", "-ffp-contract=off", "-fvisibility=hidden"]
# Reading two fields as one vector, just after they were written singly, stalls the pipeline.
FLAGS += ["-fno-tree-slp-vectorize"]
# The interpreter's platform, not the machine's: an Arm laptop may be running an x86 Python.
PLATFORM = sysconfig.get_platform()
TARGET = (PLATFORM.startswith("macosx") and os.environ.get("ARCHFLAGS")) or PLATFORM
X86 = any(name in TARGET for name in ("x86_64", "amd64", "universal2"))
ARM = any(name in TARGET for name in ("aarch64", "arm64", "universal2"))
ISAS = {"baseline": []}
if X86:
    ISAS["avx2"] = ["-mavx2", "-mfma"]
    ISAS["avx512"] = ["-mavx512f", "-mavx512dq", "-mavx512vl", "-mfma"]
if X86 and ARM:  # the Arm half of a universal macOS binary would refuse these flags
    for isa, flags in ISAS.items():
        ISAS[isa] = [word for flag in flags for word in ("-Xarch_x86_64", flag)]
VARIANTS = {f"{isa}_float{8 * size}": (isa, size) for isa, size in product(ISAS, (8, 4))}
CHECKED = os.environ.get("FASTFC_CHECKED") == "1"  # Cython's bounds checks, and debug symbols
if CHECKED:
    FLAGS += ["-g1", "-Og"]  # -O3 with sanitizers takes many minutes


def windows_compiler(asked: str | None) -> str:
    """Return the command of a compiler that targets MinGW-w64, with the flags that it needs."""
    command = os.environ.get("CC", "")
    if not command and find_spec("ziglang"):  # Clang with MinGW-w64's headers, which pip fetches
        target = f"{'x86_64' if X86 else 'aarch64'}-windows-gnu"
        command = shlex.join([sys.executable, "-m", "ziglang", "cc", "-target", target])
    macros = ""
    if command and asked != "msvc":
        probe = [*shlex.split(command), "-dM", "-E", "-x", "c", "-"]
        with suppress(OSError):
            macros = subprocess.run(probe, input="", capture_output=True, text=True).stdout
    if "__MINGW64__" not in macros:
        raise PlatformError(
            "fastfc cannot be built with MSVC, which lacks the vector types of its kernels. "
            "Leave CC unset and `pip install ziglang`, or set CC to a Clang or GCC for 64-bit "
            f"MinGW-w64. CC is {os.environ.get('CC') or 'not set'}."
        )
    if "__clang__" not in macros:  # GCC spills AVX vectors to a stack that it has not aligned
        command += " -Wa,-muse-unaligned-vector-move -static-libgcc"
    return command


class BuildKernels(build_ext):
    """Links a table of kernels for each variant into the engine."""

    def finalize_options(self) -> None:
        """Use every core, unless told otherwise."""
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def run(self) -> None:
        """Build the extensions, on Windows with another compiler than Python's own."""
        if PLATFORM.startswith("win"):
            os.environ["CC"] = windows_compiler(self.compiler)
            self.compiler = "mingw32"
        super().run()

    def build_extension(self, extension: Extension) -> None:
        """Build an extension, and leave a copy of it beside its source."""
        if extension.name == ENGINE:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                extension.extra_objects = list(pool.map(self.compile_kernels, VARIANTS))
        super().build_extension(extension)
        # A Python started in the repository root imports the source folder, not the installed one.
        beside = Path(self.get_ext_filename(extension.name))
        beside.unlink(missing_ok=True)  # a running process may have the old one mapped
        shutil.copy(self.get_ext_fullpath(extension.name), beside)

    def compile_kernels(self, name: str) -> str:
        """Compile one variant, in a folder of its own, and return its object file."""
        isa, item_bytes = VARIANTS[name]
        return self.compiler.compile(
            ["src_c/kernels.c"],
            output_dir=os.path.join(self.build_temp, name),
            macros=[("KERNELS", name), ("REAL_BYTES", str(item_bytes))],
            extra_postargs=FLAGS + ISAS[isa],
        )[0]


def extension(source: Path) -> Extension:
    """Describe the extension that a .pyx file makes."""
    name = ".".join(source.with_suffix("").parts)
    return Extension(
        name,
        [str(source), *(["src_c/dispatch.c", "src_c/thread_pool.c"] if name == ENGINE else [])],
        depends=sorted(map(str, Path("src_c").iterdir())),
        include_dirs=["src_c", numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=FLAGS,
    )


def small_loops(variant: str) -> Extension:
    """Describe one variant of the loops for small networks, which inline their kernels."""
    isa, item_bytes = VARIANTS[variant]
    module = extension(SMALL_LOOPS)
    module.name += f"_{variant}"
    (module,) = translate([module], variant)
    # These come afterwards, because Cython would carry them over from one variant to the next.
    macros = [("REAL_BYTES", str(item_bytes))]
    if not CHECKED:
        macros += [("CYTHON_INLINE", "inline __attribute__((always_inline))")]
    module.define_macros = module.define_macros + macros
    module.extra_compile_args = FLAGS + ISAS[isa]
    return module


def translate(extensions: list[Extension], folder: str) -> list[Extension]:
    """Have Cython write the extensions' C into a folder."""
    return cythonize(
        extensions,
        build_dir=f"build/{'checked' if CHECKED else 'cython'}/{folder}",
        compiler_directives={
            "boundscheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "freethreading_compatible": True,
        },
    )


sources = sorted(set(Path("fastfc").rglob("*.pyx")) - {SMALL_LOOPS})
modules = translate([extension(source) for source in sources], "common")
modules += map(small_loops, VARIANTS)
setup(cmdclass={"build_ext": BuildKernels}, ext_modules=modules)
