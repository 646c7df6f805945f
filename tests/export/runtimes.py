"""Run exported files: in ONNX Runtime, and through a C compiler.

FASTFC_EXPORT_CC replaces the compiler's command, as in "clang++ -x c++ -O2" or
"gcc -std=c99 -fsanitize=address,undefined -fno-sanitize-recover=all".
"""

import os
import shlex
import shutil
import struct
import subprocess

import numpy as np
import onnx
import pytest

COMPILER = shlex.split(os.environ.get("FASTFC_EXPORT_CC", "cc -std=c99"))
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Wshadow", "-Werror"]

# Each array has its exact size on the heap, so that a sanitizer sees any overrun.
DRIVER = """
#include <stdio.h>
#include <stdlib.h>
#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

static void *receive(size_t bytes) {
    void *data = bytes ? malloc(bytes) : NULL;
    if (bytes && fread(data, bytes, 1, stdin) != 1) exit(1);
    return data;
}

static int serve(void (*predict)(const double *, const char *const *, double *), int n_numbers,
                 int n_categories, int n_out) {
#ifdef _WIN32
    _setmode(0, _O_BINARY), _setmode(1, _O_BINARY);
#endif
    while (getchar() != EOF) {
        double *numbers = (double *)receive(n_numbers * sizeof(double));
        int *lengths = (int *)receive(n_categories * sizeof(int));
        char **categories = n_categories ? (char **)malloc(n_categories * sizeof(char *)) : NULL;
        double *out = (double *)malloc(n_out * sizeof(double));
        for (int i = 0; i < n_categories; i++) categories[i] = (char *)receive(lengths[i]);
        predict(numbers, (const char *const *)categories, out);
        fwrite(out, sizeof(double), n_out, stdout);
        for (int i = 0; i < n_categories; i++) free(categories[i]);
        free(numbers), free(lengths), free(categories), free(out);
    }
    return 0;
}

#define SERVE(name) \\
    if (!strcmp(argv[argc - 1], #name)) \\
        return serve(name##_predict, name##_n_numbers, name##_n_categories, name##_n_out);
"""


def open_session(serialized):
    import onnxruntime  # here, so that the C is tested where this has no build

    onnx.checker.check_model(serialized, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(serialized, options, providers=["CPUExecutionProvider"])


def compile_folder(folder):
    """Build one program of all the files NAME.c, and return `run(NAME, numbers, categories)`."""
    if not shutil.which(COMPILER[0]):
        pytest.skip("there is no C compiler")
    names = [path.stem for path in sorted(folder.glob("*.c"))]
    main = "".join(f'#include "{name}.c"\n' for name in names) + DRIVER
    main += "int main(int argc, char **argv) {\n"
    main += "".join(f"    SERVE({name})\n" for name in names) + "    return 2;\n}\n"
    (folder / "main.c").write_text(main)
    command = [*COMPILER, *STRICT, "main.c", "-o", "main.exe", "-lm"]
    built = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (built.returncode, built.stderr) == (0, ""), built.stderr[:5000]

    def run(name, numbers, categories):
        rows = b"".join(map(_row, np.asarray(numbers, float), categories, strict=True))
        printed = subprocess.check_output([folder / "main.exe", name], input=rows)
        return np.frombuffer(printed).reshape(len(numbers), -1)

    return run


def _row(numbers, categories):
    texts = [b"" if text is None else text.encode() + b"\0" for text in categories]
    lengths = struct.pack(f"{len(texts)}i", *map(len, texts))
    return b"".join([b"\n", numbers.tobytes(), lengths, *texts])
