"""Sentences become the weights of their words, and vectors become numbers."""

import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from reading import reader_for, reader_of
from sklearn.feature_extraction.text import TfidfVectorizer

SCRIPTS = {
    "latin": (" ", ["good", "Bad", "tea", "was", "the", "not", "café", "very"]),
    "cyrillic": (", ", ["хорошо", "Плохо", "чай", "был", "это", "нет", "кофе", "очень"]),
    "devanagari": (" ", ["अच्छा", "बुरा", "चाय", "थी", "यह", "नहीं", "कॉफ़ी", "बहुत"]),
    "han": ("", ["很好", "不行", "茶叶", "这个", "昨天", "没有", "咖啡", "非常"]),
}


def sentences(random, script="latin", rows=200):
    joiner, words = SCRIPTS[script]
    return [joiner.join(random.choice(words, random.integers(3, 9))) + "." for _ in range(rows)]


def test_the_weights_are_tf_idf_of_words_and_pairs(random):
    texts = sorted(set(sentences(random)))
    reader = reader_for(texts)
    terms = reader.columns[0].terms
    assert {"bad", "café", "not good"} <= set(terms)
    theirs = TfidfVectorizer(vocabulary=terms, ngram_range=(1, 2), sublinear_tf=True).fit(texts)
    later = ["GOOD, good  tea; unheard-of", "", "nothing known", *texts]
    np.testing.assert_allclose(
        reader.read({"c": later}).toarray(), theirs.transform(later).toarray(), atol=1e-15
    )


@pytest.mark.parametrize("script", SCRIPTS)
def test_words_are_found_in_any_script(script, random):
    terms = {
        term.replace(" ", "") for term in reader_for(sentences(random, script)).columns[0].terms
    }
    assert {word.lower() for word in SCRIPTS[script][1][:6]} <= terms


def test_words_stand_beside_other_columns_and_in_chunks(random):
    table = pd.DataFrame(
        {"a": sentences(random), "x": 1.5, "b": sentences(random, "han"), "k": "y"}
    )
    table.loc[3, "a"] = None
    reader = reader_of(table)
    rows = reader.read(table)
    assert reader.kinds == ["words", "number", "words", "category"]
    assert rows.dense.tolist() == [[1.5, 0]] * 200
    lengths = [
        (rows.toarray()[:, 2:][:, reader.word_columns == j] ** 2).sum(axis=1) for j in (0, 2)
    ]
    np.testing.assert_allclose(lengths, [np.arange(200) != 3, np.ones(200)])
    chunked = reader_of(*(table[at : at + 7] for at in range(0, 200, 7)))
    np.testing.assert_array_equal(chunked.read(table).toarray(), rows.toarray())
    for row in (0, 3):
        one = reader.read(table.iloc[row].to_dict())
        np.testing.assert_array_equal(one.toarray()[0], rows.toarray()[row])


@pytest.mark.parametrize(
    "write",
    [
        lambda n: str(uuid.UUID(int=n * 3**70)),
        "Customer no. {}".format,
        "user{}@example.com".format,
        "the order with number {}".format,
    ],
)
def test_identifiers_stay_unused(write):
    column = reader_for([write(number) for number in range(300)]).columns[0]
    assert column.describe() == "unused: no value occurs twice"


def test_a_few_long_answers_are_levels():
    assert reader_for(["I do not agree at all", "I agree with most of it"] * 50).kinds == [
        "category"
    ]


VECTORS = np.arange(60.0).reshape(20, 3)
LISTS = [*VECTORS.tolist(), None]


@pytest.mark.parametrize(
    "column",
    [
        LISTS,
        pd.Series([*VECTORS, np.nan]),
        pd.Series(LISTS, dtype=pd.ArrowDtype(pa.list_(pa.float32()))),
        pl.Series(LISTS),
        pl.Series(LISTS, dtype=pl.Array(pl.Float32, 3)),
        pa.array(LISTS, pa.list_(pa.float64(), 3)),
        np.vstack([VECTORS, np.full(3, np.nan)]),
    ],
)
def test_a_vector_is_that_many_numbers(column):
    table = {"k": ["a"] * 21, "v": column, "x": np.full(21, 7)}
    reader = reader_of(table)
    expected = np.c_[np.vstack([VECTORS, np.full(3, np.nan)]), np.full(21, 7), np.zeros(21)]
    np.testing.assert_array_equal(reader.read(table), expected)
    np.testing.assert_array_equal(reader.read({"k": "a", "v": [3, 4, 5], "x": 7}), expected[1:2])
    assert reader.number_names() == ["v[0]", "v[1]", "v[2]", "x"]


def test_vectors_must_have_one_length():
    with pytest.raises(
        ValueError, match="'c' has a vector of length 2 in row 0, but one of length 1"
    ):
        reader_for([[1, 2], [3]])
    with pytest.raises(
        ValueError, match="'c' has vectors of length 2 in some chunks, and of length 3"
    ):
        reader_for([[1, 2]], VECTORS)
    with pytest.raises(
        ValueError, match="'c' held vectors of length 3 in training, but has length 2"
    ):
        reader_for(VECTORS).read({"c": [[1, 2]]})
    with pytest.raises(TypeError, match="'c' must hold flat vectors of numbers"):
        reader_for([["a", "b"]])
    assert reader_for(VECTORS).read({"c": [1, 2, 3]}).tolist() == [[1, 2, 3]]
