from dataclasses import replace

import numpy as np
import pytest

import fastfc
from fastfc.data.blocks import MemoryBlocks
from fastfc.data.chunks import merge
from fastfc.data.examples import Examples
from fastfc.data.summary import summarize
from fastfc.encoding import ENCODING, fit_encoding
from fastfc.encoding.transforms.lookups import Codes
from fastfc.tables.reader import fit_reader
from fastfc.tables.survey import survey
from fastfc.tables.table import read_table

WORDS = ["the", "rent", "is", "too", "high", "for", "a", "flat", "with", "no", "lift", "or", "view"]


def columns(rows, seed=0):
    random = np.random.default_rng(seed)
    return {
        "skewed": random.lognormal(size=rows),
        "colour": random.choice(np.array(["red", "green", None]), rows),
        "gappy": np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows)),
        "sensor": np.where(random.random(rows) < 0.03, -9999, random.normal(size=rows)),
        "code": random.integers(30, size=rows) * 7,
        "note": [" ".join(words) for words in random.choice(WORDS, (rows, 8))],
        "when": np.datetime64("2020-01-01", "s") + random.integers(0, 10**8, rows).astype("m8[s]"),
    }


def summary_of(reader, parts):
    prepared = map(reader.read, parts)
    blocks = (MemoryBlocks(Examples(X, np.zeros(X.shape[0]))) for X in prepared)
    return merge(summarize(own, reader, number) for number, own in enumerate(blocks))


def fitted(*parts, linear=False):
    reader = fit_reader(merge(survey(read_table(part)) for part in parts), linear)
    summary = summary_of(reader, parts)
    return reader, fit_encoding(
        reader, summary.statistics, summary.sample.X, linear, 0 if linear else 12
    )


@pytest.mark.parametrize("linear", [False, True])
@pytest.mark.parametrize(("dtype", "bound"), [("float64", 1e-12), ("float32", 1e-5)])
def test_the_fused_encoder_agrees_with_the_transforms(linear, dtype, bound):
    reader, encoding = fitted(columns(2000), linear=linear)
    code = reader.number_names().index("code")
    encoding = encoding.with_codes(Codes(code, np.arange(3.0, 20) * 7))
    encoding = encoding.scaled(np.linspace(0.5, 2, len(encoding.gain_sources(reader))))
    assert encoding.lookups.words and len(encoding.sentinels.column) == (not linear)
    new = columns(100, seed=1)
    new["skewed"][:2] = 30, 1e300
    new["colour"][:5] = "blue"
    fused, plain = (encoding.encode(reader.read(new), dtype, native) for native in (True, False))
    assert fused.dtype == plain.dtype == dtype
    assert bool(len(encoding.bins.column)) == (not linear)
    np.testing.assert_allclose(fused.toarray(), plain.toarray(), rtol=bound, atol=bound)


def test_the_reference_does_without_the_fused_encoder(monkeypatch):
    X = columns(200)
    model = fastfc.train(X, X["skewed"], hidden=4, epochs=1, engine="reference")
    expected = model.predict(X)
    monkeypatch.setattr(type(model.encoding), "_encoder", property(pytest.fail))
    np.testing.assert_array_equal(model.predict(X), expected)


def test_training_rows_are_centred_and_have_the_stated_norm():
    reader, encoding = fitted(columns(1000))
    encoded = encoding.encode(reader.read(columns(1000)), float)
    np.testing.assert_allclose(encoded.dense.mean(axis=0), 0, atol=1e-12)
    assert (encoded.toarray() ** 2).sum(axis=1).mean() == pytest.approx(encoding.squared_norm)


def test_the_strongest_components_are_whitened(random):
    X = 10 * random.normal(size=(300, 1)) + random.normal(size=(300, 30))
    encodings = (fitted(X, linear=linear)[1] for linear in (True, False))
    plain, whitened = (np.linalg.svdvals(encoding.encode(X, float)) for encoding in encodings)
    assert whitened[0] / whitened[1] < plain[0] / plain[1] / 4


def test_merged_parts_give_the_encoding_of_the_whole():
    whole = columns(900)
    whole["colour"][:300] = None
    parts = [
        {name: values[at : at + 300] for name, values in whole.items()} for at in (0, 300, 600)
    ]
    parts[0]["colour"] = np.full(300, np.nan)  # as a CSV reader gives a column with no value
    parts[2] = dict(reversed(parts[2].items()))
    np.testing.assert_equal(ENCODING.write(fitted(*parts)[1]), ENCODING.write(fitted(whole)[1]))


def test_a_merged_sample_is_bounded_and_uniform():
    parts = [np.full((rows, 1), float(i)) for i, rows in enumerate([90_000, 10_000, 100_000])]
    sample = summary_of(fit_reader(survey(read_table(parts[0]))), parts).sample.X
    assert len(sample) < 20_000
    shares = np.bincount(sample[:, 0].astype(int)) / len(sample)
    np.testing.assert_allclose(shares, [0.45, 0.05, 0.5], atol=0.01)


def test_parts_that_disagree_are_refused():
    with pytest.raises(ValueError, match=r"only some chunks of X have the columns \['a', 'b'\]"):
        fitted({"a": [1, 2]}, {"b": [1, 2]})
    with pytest.raises(ValueError, match="'a' has numbers or dates in some chunks and categories"):
        fitted({"a": [1, 2]}, {"a": ["x", "y"]})


def test_an_encoding_that_points_outside_its_columns_is_refused():
    encoding = fitted(columns(2000))[1]
    with pytest.raises(ValueError, match="do not fit together"):
        replace(encoding, bins=replace(encoding.bins, column=encoding.bins.column + 1000))
