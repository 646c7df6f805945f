"""ONNX Runtime, with all of its graph optimisations."""

from functools import partial

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from benchmarks.harness import Contender, fastest
from benchmarks.jobs import Job


def graph(job: Job) -> bytes:
    """Describe the network with a fixed number of rows, so that memory is planned ahead."""
    nodes, constants = [], []
    last = len(job.sizes) - 2
    for i, (W, b) in enumerate(zip(*job.parameters(), strict=True)):
        constants += [numpy_helper.from_array(W, f"W{i}"), numpy_helper.from_array(b, f"b{i}")]
        nodes += [
            helper.make_node("Gemm", [f"a{i}", f"W{i}", f"b{i}"], [f"z{i}"]),
            helper.make_node("Softmax" if i == last else "Relu", [f"z{i}"], [f"a{i + 1}"]),
        ]
    inputs, outputs = (
        [helper.make_tensor_value_info(f"a{i}", TensorProto.FLOAT, (job.rows, job.sizes[i]))]
        for i in (0, last + 1)
    )
    network = helper.make_graph(nodes, "network", inputs, outputs, constants)
    model = helper.make_model(network, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return model.SerializeToString()


def predict(job: Job) -> Contender:
    """Predict from a NumPy array to a NumPy array, by a plain call or through bound buffers."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph(job), options, ["CPUExecutionProvider"])
    X, output = job.data[0], session.get_outputs()[0].name
    plain = partial(session.run, [output], {"a0": X})

    given, predicted = np.empty_like(X), np.empty_like(job.data[1])
    binding = session.io_binding()
    binding.bind_ortvalue_input("a0", onnxruntime.OrtValue.ortvalue_from_numpy(given))
    binding.bind_ortvalue_output(output, onnxruntime.OrtValue.ortvalue_from_numpy(predicted))

    def bound() -> list[np.ndarray]:
        given[...] = X
        session.run_with_iobinding(binding)
        return [predicted]

    return Contender(fastest([plain, bound]), job.rows)
