from dataclasses import replace
from functools import reduce

import numpy as np
import pytest

from fastfc.tables.learning import learn_encoding
from fastfc.tables.summary import summarize
from fastfc.tables.table import read_table


def columns(rows, seed=0):
    random = np.random.default_rng(seed)
    return {
        "skewed": random.lognormal(size=rows),
        "colour": random.choice(np.array(["red", "green", None]), rows),
        "gappy": np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows)),
        "when": np.datetime64("2020-01-01", "s") + random.integers(0, 10**8, rows).astype("m8[s]"),
    }


def as_documented(e, prepared):
    x, codes = prepared[:, : len(e.center)], prepared[:, len(e.center) :]
    u = (np.where(np.isnan(x), e.fill, x) - e.center) * e.scale
    bins = ((u[:, e.bin_column] - e.bin_start) * e.bin_slope).clip(0, 1)
    hot = [
        code[:, None] == np.arange(len(levels))
        for code, levels in zip(codes.T, e.levels, strict=True)
    ]
    inputs = np.hstack([u.clip(-e.limit, e.limit), bins, np.isnan(x[:, e.flag_column]), *hot])
    inputs -= e.offset
    inputs[codes[:, 0] < 0, -hot[0].shape[1] :] = 0
    v, axes = inputs[:, : -hot[0].shape[1]], e.axes.reshape(8, -1)
    v[:] = e.gain * (v if not axes.size else v - v @ axes.T @ axes)
    return inputs


@pytest.mark.parametrize("linear", [False, True])
@pytest.mark.parametrize(("dtype", "bound"), [("float64", 1e-12), ("float32", 1e-5)])
def test_the_native_encoder_follows_the_documented_formula(linear, dtype, bound):
    encoding = learn_encoding(summarize(read_table(columns(2000))), linear)
    new = columns(100, seed=1)
    new["colour"][:5] = "blue"
    prepared = encoding.read(new)
    encoded = encoding.encode(prepared, dtype)
    assert encoded.dtype == dtype
    assert bool(len(encoding.bin_column)) == bool(len(encoding.phase_column)) == (not linear)
    np.testing.assert_allclose(encoded, as_documented(encoding, prepared), atol=bound)


def test_training_rows_are_centred_and_have_the_stated_energy():
    encoding = learn_encoding(summarize(read_table(columns(2000))))
    encoded = encoding.encode(encoding.read(columns(2000)), float)
    np.testing.assert_allclose(encoded.mean(axis=0), 0, atol=1e-12)
    assert (encoded**2).sum(axis=1).mean() == pytest.approx(encoding.energy)


def test_the_strongest_directions_are_damped():
    random = np.random.default_rng(0)
    X = 10 * random.normal(size=(300, 1)) + random.normal(size=(300, 30))
    encodings = (learn_encoding(summarize(read_table(X)), linear) for linear in (True, False))
    plain, damped = (np.linalg.svdvals(e.encode(X, float)) for e in encodings)
    assert damped[0] / damped[1] < plain[0] / plain[1] / 4


def test_merged_parts_give_the_encoding_of_the_whole():
    whole = columns(900)
    whole["colour"][:300] = None
    parts = [
        {name: values[at : at + 300] for name, values in whole.items()} for at in (0, 300, 600)
    ]
    parts[0]["colour"] = np.full(300, np.nan)  # as a CSV reader gives a column with no value
    parts[2] = dict(reversed(parts[2].items()))
    summaries = [summarize(read_table(part), i) for i, part in enumerate(parts)]
    merged = learn_encoding(reduce(lambda a, b: a.merge(b), summaries))
    direct = learn_encoding(summarize(read_table(whole)))
    np.testing.assert_equal(merged.__getstate__(), direct.__getstate__())


def test_a_merged_sample_is_bounded_and_uniform():
    sizes = 90_000, 10_000, 100_000
    summaries = [summarize(read_table(np.full(n, float(i))), i) for i, n in enumerate(sizes)]
    merged = reduce(lambda a, b: a.merge(b), summaries)
    assert len(merged.sample) == len(summaries[0].sample) < 20_000
    shares = np.bincount(merged.sample[:, 0].astype(int)) / len(merged.sample)
    np.testing.assert_allclose(shares, [0.45, 0.05, 0.5], atol=0.01)


def test_parts_that_disagree_are_refused():
    first = summarize(read_table({"a": [1, 2]}))
    with pytest.raises(ValueError, match="'a' is a number in some chunks and a category"):
        first.merge(summarize(read_table({"a": ["x", "y"]})))
    with pytest.raises(ValueError, match=r"only some chunks of X have the columns \['a', 'b'\]"):
        first.merge(summarize(read_table({"b": [1, 2]})))


def test_an_encoding_that_points_outside_its_columns_is_refused():
    encoding = learn_encoding(summarize(read_table(columns(2000))))
    broken = replace(encoding, bin_column=encoding.bin_column + 1000)
    with pytest.raises(ValueError, match="do not fit together"):
        broken.encode(broken.read(columns(5)), float)
