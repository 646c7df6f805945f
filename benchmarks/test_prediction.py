"""Prediction in float32, against ONNX Runtime."""

import pytest

from benchmarks.jobs import Job, native_prediction
from benchmarks.peers import peer
from benchmarks.tables import Table

TABLES = {
    1: Table("prediction_one_row", "Prediction of one row, float32"),
    4096: Table("prediction_bulk", "Prediction of 4,096 rows, float32"),
}
SHAPES = ["16-32-4", "64-100-10", "64-128-128-10", "301-97-53-7", "784-128-10", "784-512-256-10"]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rows", TABLES)
def test_speed(race, shape, rows):
    job = Job(shape, dtype="float32", rows=rows)
    contenders = {
        "fastfc": lambda: native_prediction(job),
        "ONNX Runtime": lambda: peer("onnxruntime").predict(job),
    }
    race(TABLES[rows], job, contenders, job.prediction_flops, job.dtype)
