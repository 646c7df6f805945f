"""The trial that measures the data: when it runs, on which rows, and what it reports."""

import re

import numpy as np
import pytest
from scipy import sparse
from synthetic import assert_same_weights, chunks, noisy_labels, noisy_values

import fastfc
from fastfc.data import loader
from fastfc.sklearn import FastFCClassifier, FastFCRegressor
from fastfc.training import trial

SET = {
    "hidden": (7, 5),
    "activation": "tanh",
    "ensemble": 4,
    "optimizer": "momentum",
    "batch_size": 3,
    "learning_rate": 0.002,
    "schedule": "constant",
    "epochs": 2,
    "l2": 0.004,
    "clip": None,
    "dropout": 0.11,
    "hidden_dropout": 0.12,
}


@pytest.fixture
def trials(monkeypatch):
    """Return a list that gets the rows, and the held-out rows, of each trial."""
    sides, start = [], trial.Trial.__init__

    def note(self, *arguments):
        sides.append(arguments[-1])
        start(self, *arguments)

    monkeypatch.setattr(trial.Trial, "__init__", note)
    return sides


def noise_of(model):
    return model.state.findings.noise


@pytest.mark.parametrize("options", [{"hidden": (8,), "l2": 1e-3}, {"hidden": ()}], ids=str)
def test_nothing_is_measured_where_nothing_is_left_to_choose(options, trials, random):
    model = fastfc.train(*noisy_values(random, 500), **options)
    assert not trials
    assert "trial" not in str(model)


@pytest.mark.parametrize("name", SET)
def test_an_option_that_is_set_is_kept(name, random):
    X = random.uniform(size=(300, 2))
    linear, smooth, noise = X @ [1, 2], np.exp(X).prod(axis=1), random.normal(size=300)
    for y in (linear, smooth, noise):
        assert getattr(fastfc.train(X, y, **{name: SET[name]}).recipe, name) == SET[name]


def test_validation_rows_are_the_held_out_rows(trials, random):
    (X, y), validation = noisy_values(random, 500), noisy_values(random, 123)
    model = fastfc.train(X, y, validation=validation)
    assert "on 123 held-out rows" in str(model)
    for seen, unseen in trials:
        assert (set(seen.y.flat), set(unseen.y.flat)) == (set(y), set(validation[1]))


def test_large_data_is_measured_on_a_sample(trials, random):
    fastfc.train(*noisy_values(random, 100_000, 3), epochs=1)
    assert 0 < max(len(seen.y) for seen, _ in trials) < 20_000


def visits(random):
    """Return rows that tell which person they are of, and nothing of another person's target."""
    person = random.permutation(np.arange(3000) % 100)
    X = random.normal(size=(100, 10))[person] + 0.01 * random.normal(size=(3000, 10))
    return X, random.normal(size=100)[person], np.char.add("person ", person.astype(str))


@pytest.mark.parametrize("validation", [None, 0.3])
@pytest.mark.parametrize("streamed", [False, True])
def test_a_group_stays_on_one_side_of_every_split(streamed, validation, trials, random):
    X, y, person = visits(random)
    if streamed:
        model = fastfc.train(chunks(700, X, y, np.ones(3000), person), validation=validation)
    else:
        model = fastfc.train(X, y, groups=person, validation=validation)
    assert noise_of(model) > 0.7
    assert not any(set(seen.y.flat) & set(unseen.y.flat) for seen, unseen in trials)


@pytest.mark.parametrize(("share", "amount"), [(0.001, "none"), (0.999, "all")])
def test_a_stream_with_too_few_groups_for_its_share_says_so(share, amount, random):
    source = chunks(50, *noisy_values(random, 100), np.ones(100), np.arange(100) % 2)
    with pytest.raises(ValueError, match=f"holds out {amount} of so few rows or groups"):
        fastfc.train(source, validation=share)


def test_without_groups_a_person_is_recognised(random):
    assert noise_of(fastfc.train(*visits(random)[:2])) < 0.3


def test_a_single_group_is_measured_on_its_own_rows(random):
    X, y = noisy_values(random, 500)
    assert_same_weights(fastfc.train(X, y, groups=np.zeros(500)), fastfc.train(X, y))


def test_the_description_has_an_honest_score_beside_a_constant(random):
    for problem, metric in [(noisy_values, "RMSE"), (noisy_labels, "accuracy")]:
        model, (X, y) = fastfc.train(*problem(random, 8000)), problem(random, 20_000)
        found = re.search(rf"held-out rows: {metric} (\S+) \(a constant: (\S+)\)", str(model))
        if metric == "RMSE":
            truth = np.std(model.predict(X) - y), y.std()
        else:
            truth = model.score(X, y), 1 - y.mean()
        assert "data: noisy" in str(model)
        assert tuple(map(float, found.groups())) == pytest.approx(truth, rel=0.07)


def test_the_description_names_the_kind_of_data_and_is_saved(random, tmp_path):
    X = random.uniform(size=(2000, 3))
    for y, words in [
        (random.normal(size=2000), "next to nothing to learn"),
        (np.exp(X).prod(axis=1), "little noise; a smooth function"),
        (X @ [1, 2, 3], "little noise; a linear model suits it"),
    ]:
        model = fastfc.train(X, y)
        model.save(tmp_path / "model")
        assert f"data: {words}" in str(model)
        assert str(fastfc.load(tmp_path / "model")) == str(model)


def three_classes(values):
    return np.digitize(values, [-0.5, 0.5])


# How a target is made from a column of values, and the options that it is trained with.
PROBLEMS = {
    "softmax": (three_classes, {}),
    "sigmoid": (three_classes, {"output": "sigmoid"}),
    "squared labels": (three_classes, {"loss": "squared"}),
    "one_vs_rest": (three_classes, {"multiclass": "one_vs_rest"}),
    "one_vs_one": (three_classes, {"multiclass": "one_vs_one"}),
    "balanced": (lambda v: v > 1, {"class_weight": "balanced"}),
    "multilabel": (lambda v: np.column_stack([v > 0, v > 1]), {}),
    "two targets": (lambda v: np.column_stack([v, 1e6 * v**2]), {}),
    "absolute": (np.exp, {"loss": "absolute"}),
    "quantile": (np.array, {"loss": "quantile", "quantile": 0.9}),
    "poisson": (lambda v: np.rint(3 * np.exp(v)), {"loss": "poisson"}),
    "tweedie": (lambda v: np.maximum(v, 0), {"loss": "tweedie"}),
    "gamma": (np.exp, {"loss": "tweedie", "power": 2}),
    "float32": (np.array, {"dtype": "float32"}),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_problem_tells_signal_from_noise(name, random):
    X, (target, options) = random.normal(size=(1200, 4)), PROBLEMS[name]
    clean, noisy = (
        fastfc.train(X, target(values), **options) for values in (X[:, 0], random.normal(size=1200))
    )
    assert noise_of(clean) < 0.4
    assert noise_of(noisy) > 0.85
    assert clean.recipe.l2 < noisy.recipe.l2


def test_weights_decide_which_rows_are_measured(random):
    X, wrong = random.normal(size=(2000, 4)), np.arange(2000) % 2 == 0
    y = np.where(wrong, random.normal(size=2000), X[:, 0])
    assert noise_of(fastfc.train(X, y, sample_weight=np.where(wrong, 1e-3, 1))) < 0.1
    assert noise_of(fastfc.train(X, y, sample_weight=np.where(wrong, 1, 1e-3))) > 0.9


def test_sparse_rows_are_measured(random):
    X = sparse.csr_array((random.random((3000, 50)) < 0.1).astype(float))
    assert noise_of(fastfc.train(X, X @ random.normal(size=50))) < 0.2
    assert noise_of(fastfc.train(X, random.normal(size=3000))) > 0.9


def test_a_sorted_stream_is_measured_on_all_of_its_chunks(random):
    X, y = noisy_labels(random, 40_000, 4)
    model = fastfc.train(chunks(5000, X[y.argsort()], np.sort(y)))
    assert noise_of(model) == pytest.approx(noise_of(fastfc.train(X, y)), abs=0.06)


def test_the_reference_makes_the_same_choices(random):
    X = random.normal(size=(60, 3))
    y, options = X[:, 0] + 0.5 * random.normal(size=60), {"epochs": 2, "ensemble": 1}
    native, twin = (fastfc.train(X, y, engine=own, **options) for own in ("native", "reference"))
    np.testing.assert_allclose(twin.predict(X), native.predict(X), atol=1e-6)


@pytest.mark.parametrize(
    "options", [{}, {"loss": "quantile", "quantile": (0.1, 0.9)}, {"loss": "tweedie"}], ids=str
)
def test_a_measured_run_resumes_to_the_same_bits(options, trials, random, tmp_path, monkeypatch):
    def interrupt(model):
        if model.history["epoch"][-1] == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(loader, "WINDOW_ROWS", 4096)
    code, x = random.integers(40, size=2000), random.normal(size=2000)
    X, y = np.column_stack([code, x]), np.maximum(random.normal(size=40)[code] + x, 0)
    options = options | {"groups": np.arange(2000) // 2}
    whole = fastfc.train(X, y, **options)
    with pytest.raises(KeyboardInterrupt):
        fastfc.train(X, y, checkpoint=tmp_path / "run", callback=interrupt, **options)
    trials.clear()
    resumed = fastfc.train(X, y, resume=tmp_path / "run", groups=options["groups"])
    assert not trials
    assert_same_weights(resumed, whole)
    assert str(resumed) == str(whole)


@pytest.mark.parametrize(
    ("estimator", "problem"), [(FastFCClassifier, noisy_labels), (FastFCRegressor, noisy_values)]
)
def test_the_estimators_measure_as_train_does(estimator, problem, random):
    X, y = problem(random, 1200)
    given = {"sample_weight": random.random(1200), "groups": np.arange(1200) // 4}
    assert_same_weights(estimator().fit(X, y, **given).model_, fastfc.train(X, y, **given))
