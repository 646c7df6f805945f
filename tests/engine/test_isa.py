"""The choice of a kernel set at import, and the kernel tests on each set that is not in use."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import fastfc

CONFIG = fastfc.show_config()
ALL = ["avx512", "avx2", "baseline"]


def python_on(isa, *arguments):
    environment = os.environ | {"FASTFC_ISA": isa}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("isa", [isa for isa in CONFIG["supported_isas"] if isa != CONFIG["isa"]])
def test_the_kernels_pass_on_each_other_set(isa):
    kernels = Path(__file__).with_name("test_kernels.py")
    done = python_on(isa, "-m", "pytest", "-q", "-p", "no:cacheprovider", kernels)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("isa", ["", *ALL, "AVX2", "sse9"])
def test_the_widest_set_is_the_default_and_only_a_supported_one_can_be_forced(isa):
    supported = CONFIG["supported_isas"]
    assert supported == ALL[-len(supported) :]
    done = python_on(isa, "-c", "import fastfc; print(fastfc.show_config()['isa'])")
    if isa in ["", *supported]:
        assert done.stdout.strip() == (isa or supported[0])
    else:
        assert f"ValueError: FASTFC_ISA is {isa!r}" in done.stderr
        assert supported[0] in done.stderr
