"""Runs a Linux command, such as a cross-compiler, for a Python under Wine.

Wine starts a Linux program, but can neither wait for it nor read its output, so files carry both.
"""

import _winapi
import re
import shlex
import sys
import tempfile
import time
from pathlib import Path


def linux_form(argument: str) -> str:
    """Turn any Windows path in an argument into the same place on Linux, which is drive Z."""
    return re.sub(r"[Zz]:/", "/", argument.replace("\\", "/"))


def run(command: list[str]) -> int:
    """Run a command, pass on what it prints, and return its status."""
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as folder:
        here = Path(folder).name
        Path(folder, "script").write_bytes(
            f"{shlex.join(map(linux_form, command))} </dev/null >{here}/out 2>{here}/err;"
            f"echo $? >{here}/partial; mv {here}/partial {here}/status".encode()
        )
        line = f"Z:/bin/sh {here}/script"  # subprocess would trip over the missing handles
        _winapi.CreateProcess(None, line, None, None, False, 0, None, None, None)
        while not Path(folder, "status").exists():
            time.sleep(0.05)
        sys.stdout.buffer.write(Path(folder, "out").read_bytes())
        sys.stderr.buffer.write(Path(folder, "err").read_bytes())
        return int(Path(folder, "status").read_text())


if __name__ == "__main__":
    sys.exit(run(sys.argv[1:]))
