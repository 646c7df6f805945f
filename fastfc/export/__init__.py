"""Models for other runtimes.

`lowering` runs each stage's NumPy form on a `tracing.Tracer`, which yields a `program.Program`:
a short list of operations. `onnx` and `c` each print that list.
"""
