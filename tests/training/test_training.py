import io
import sys
import time
from itertools import chain

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import accuracy_score, r2_score
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info, threadpool_limits

import fastfc

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(600, 5))
LABELS = np.array(["ant", "bee", "cat"])[(X[:, :3] + 0.2 * RANDOM.normal(size=(600, 3))).argmax(1)]
VALUES = 1000 + 50 * (X[:, 0] * X[:, 1] + X[:, 2])
WAYS = ["joint", "one_vs_rest", "one_vs_one"]


def quick(X, y, **options):
    return fastfc.train(X, y, **{"hidden": (16,), "epochs": 6, "ensemble": 1} | options)


def assert_same(first, second):
    for one, other in zip(first.networks, second.networks, strict=True):
        np.testing.assert_equal(one.get_parameters(), other.get_parameters())


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    test = np.arange(len(y)) % 4 == 0
    return X[~test], y[~test], X[test], y[test]


def test_defaults_learn_digits_quietly(digits, capsys):
    state = np.random.get_state()  # noqa: NPY002
    assert fastfc.train(*digits[:2]).score(*digits[2:]) > 0.97
    assert capsys.readouterr() == ("", "")
    np.testing.assert_equal(np.random.get_state(), state)  # noqa: NPY002


def test_dropout_spares_independent_columns():
    table = np.random.default_rng(0).normal(size=(2000, 60))
    y = table.sum(axis=1) > 0
    shared = table + table.mean(axis=1, keepdims=True) * 8
    apart, alike = (fastfc.train(own, y, hidden=32, epochs=1) for own in (table, shared))
    assert apart.recipe.dropout < alike.recipe.dropout / 10


@pytest.mark.parametrize("rows", [4, 20])
def test_defaults_fit_a_handful_of_rows(rows):
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * (rows // 4))
    assert fastfc.train(corners, corners.sum(axis=1) % 2).score(corners[:4], [0, 1, 1, 0]) == 1


@pytest.mark.parametrize("multiclass", WAYS)
def test_linear_sigmoid_units_learn_digits(digits, multiclass):
    options = {"hidden": (), "output": "sigmoid", "loss": "squared", "multiclass": multiclass}
    model = fastfc.train(*digits[:2], **options)
    assert len(model.networks) == {"joint": 1, "one_vs_rest": 10, "one_vs_one": 45}[multiclass]
    assert model.score(*digits[2:]) >= 0.94


@pytest.mark.parametrize(
    "options",
    [
        {"activation": "sigmoid", "output": "sigmoid", "loss": "squared", "hidden": (32, 32)},
        {"activation": "sigmoid", "hidden": (32, 32)},
        {"activation": "tanh"},
        {"optimizer": "momentum"},
        {"optimizer": "adam", "batch_size": 32},
        {"batch_size": 64},
        {"batch_size": "full"},
        {"hidden": (16,) * 10},
        {"hidden": (), "batch_size": "full"},
        {"hidden": (), "optimizer": "adam", "batch_size": 32},
    ],
    ids=str,
)
def test_defaults_follow_the_model(digits, options):
    assert fastfc.train(*digits[:2], **{"hidden": (32,)} | options).score(*digits[2:]) >= 0.93


@pytest.mark.parametrize("multiclass", WAYS)
@pytest.mark.parametrize("output", ["sigmoid", "softmax"])
def test_probabilities_sum_to_one_and_agree_with_predict(multiclass, output):
    model = quick(X, LABELS, multiclass=multiclass, output=output, ensemble=2)
    assert model.score(X, LABELS) > 0.85
    linear = quick(X, LABELS, multiclass=multiclass, output=output, hidden=())
    for fitted, rows in [(model, X), (linear, X), (linear, 1e4 * X)]:
        p = fitted.predict_proba(rows)
        np.testing.assert_allclose(p.sum(axis=1), 1)
        np.testing.assert_array_equal(fitted.classes[p.argmax(axis=1)], fitted.predict(rows))


def test_one_vs_one_counts_votes_and_then_confidence(random):
    model = quick(X, random.integers(0, 5, 600), multiclass="one_vs_one", hidden=())
    inputs = model.encoding.encode(X, float)
    votes, confidence = np.zeros((2, 600, 5))
    for network, i, j in zip(model.networks, *np.triu_indices(5, 1), strict=True):
        p = network.predict(inputs)[:, 0]
        votes[:, [i, j]] += np.column_stack([p < 0.5, p > 0.5])
        confidence[:, [i, j]] += np.column_stack([1 - p, p])
    assert (np.sort(votes)[:, -1] == np.sort(votes)[:, -2]).any()
    np.testing.assert_array_equal(model.predict(X), np.lexsort((confidence, votes))[:, -1])


def test_full_batch_softmax_is_logistic_regression():
    scaler, alpha = StandardScaler().fit(X), 20
    peer = LogisticRegression(alpha=alpha, tol=1e-12).fit(scaler.transform(X), LABELS)
    model = fastfc.train(X, LABELS, hidden=(), batch_size="full", l2=alpha / len(X))
    np.testing.assert_allclose(model.coefficients, (peer.coef_ / scaler.scale_).T, atol=1e-5)
    np.testing.assert_allclose(
        model.predict_proba(X), peer.predict_proba(scaler.transform(X)), atol=1e-5
    )


def test_linear_regression_is_least_squares(random):
    table = X * [1, 1e3, 1e-3, 5, 1] + [0, 1e6, 0, 7, 0]
    y = table @ [2, 0.003, -500, 0, 1] + 4 + random.normal(size=600)
    expected = LinearRegression().fit(StandardScaler().fit_transform(table), y).coef_
    for options, bound in [({}, 0.02), ({"batch_size": "full"}, 1e-9)]:
        found = fastfc.train(table, y, hidden=(), **options).coefficients[:, 0]
        np.testing.assert_allclose(found * table.std(axis=0), expected, atol=bound)


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (LABELS, {"ensemble": 2, "class_weight": "balanced", "validation": 0.2}),
        (LABELS, {"multiclass": "one_vs_one", "optimizer": "adam", "batch_size": 7}),
        (VALUES, {"loss": "quantile", "quantile": 0.8}),
    ],
)
def test_the_reference_gives_the_same_model(y, options):
    native, twin = (quick(X, y, epochs=2, engine=e, **options) for e in ("native", "reference"))
    assert isinstance(twin.networks[0], fastfc.reference.Network)
    for one, other in zip(native.networks, twin.networks, strict=True):
        for a, b in zip(chain(*one.get_parameters()), chain(*other.get_parameters()), strict=True):
            np.testing.assert_allclose(a, b, atol=1e-9)


def test_the_seed_decides_and_threads_do_not():
    model = quick(X, LABELS, ensemble=3, threads=1)
    assert_same(quick(X, LABELS, ensemble=3, threads=2), model)
    assert (quick(X, LABELS, ensemble=3, seed=1).predict_proba(X) != model.predict_proba(X)).all()


def test_several_targets_and_labels():
    values = np.column_stack([VALUES, 1e-6 * X[:, 3]])
    assert fastfc.train(X, values).score(X, values) > 0.9
    model = fastfc.train(X, X[:, :3] > 0)
    assert model.predict(X).shape == model.predict_proba(X).shape == (600, 3)
    assert model.score(X, X[:, :3] > 0) > 0.9


@pytest.mark.parametrize(("loss", "level"), [("absolute", 0.5), ("quantile", 0.9)])
def test_quantiles_cover_their_share(loss, level, random):
    x = random.random(6000)
    y = 10 * x + random.exponential(1 + x)
    model = quick(x[:3000], y[:3000], loss=loss, quantile=level)
    assert np.mean(y[3000:] <= model.predict(x[3000:])) == pytest.approx(level, abs=0.03)


@pytest.mark.parametrize("base", [-1, 7])
def test_poisson_recovers_its_rate(base, random):
    x = random.normal(size=5000)
    model = fastfc.train(x, random.poisson(np.exp(base + 0.5 * x)), loss="poisson", hidden=())
    assert (model.coefficients[0, 0], model.intercepts[0]) == pytest.approx((0.5, base), abs=0.06)


def test_the_mean_prediction_is_the_true_mean(random):
    table = random.normal(size=(8000, 3))
    rare, heavy = random.random(8000) < 0.01, np.exp(table[:, 0] + 1.5 * random.normal(size=8000))
    assert quick(table, rare).predict_proba(table)[:, 1].mean() == pytest.approx(rare.mean(), 0.02)
    assert quick(table, heavy).predict(table).mean() == pytest.approx(heavy.mean(), 0.02)


@pytest.mark.parametrize(
    "options", [{}, {"validation": 0.25}, {"batch_size": "full", "epochs": 300}]
)
def test_weights_of_100_to_1_count(options):
    y = np.arange(600) % 2
    for weights in ({"sample_weight": 1 + 99 * y}, {"class_weight": {1: 100}}):
        p = quick(X[:, :1], y, **weights, **options).predict_proba(X[:, :1])
        assert p[:, 0].mean() == pytest.approx(1 / 101, abs=0.003)


def test_balanced_weights_find_a_rare_class(random):
    table = random.normal(size=(4000, 3))
    y = table[:, 0] + 0.5 * random.normal(size=4000) > 2.6
    assert quick(table, y, class_weight="balanced").predict(table[y]).mean() > 0.9


def test_rows_of_weight_zero_are_absent():
    table, y = np.vstack([1e6 * X[:50], X]), np.append(["dog"] * 50, LABELS)
    model = quick(table, y, sample_weight=np.arange(650) >= 50, validation=0.2)
    assert_same(model, quick(X, LABELS, validation=0.2))


@pytest.mark.parametrize("hidden", [(), (16,)])
def test_divergence_names_the_rate(hidden):
    with pytest.raises(fastfc.DivergenceError, match="learning_rate=50"):
        quick(X, VALUES, hidden=hidden, learning_rate=50, clip=None, epochs=10**6)


@pytest.mark.parametrize("y", [VALUES, LABELS], ids=["values", "labels"])
@pytest.mark.parametrize("options", [{}, {"epochs": 1}, {"monitor_every": 7}], ids=str)
def test_a_blow_up_that_the_clip_keeps_finite_is_an_error(y, options):
    with pytest.raises(fastfc.DivergenceError, match="learning_rate=5"):
        fastfc.train(X, y, learning_rate=5, **options)


@pytest.mark.parametrize(
    "options", [{"learning_rate": 0.5}, {"optimizer": "adam", "learning_rate": 0.05, "epochs": 10}]
)
def test_a_quiet_collapse_is_an_error_unless_there_is_nothing_to_learn(options, random):
    table = random.normal(size=(3000, 10))
    signal = np.sin(2 * table[:, 0]) + table[:, 1] * table[:, 2]
    y = np.digitize(signal, np.quantile(signal, [0.25, 0.5, 0.75]))
    with pytest.raises(fastfc.DivergenceError, match="one prediction for all rows"):
        fastfc.train(table, y, **options)
    assert fastfc.train(table, random.permutation(y), **options).score(table, y) < 0.3


@pytest.mark.parametrize("table", [{"a": ["same"] * 600}, X], ids=["constant", "noise"])
def test_a_wild_target_in_a_short_record_is_no_blow_up(table):
    y = np.append(1e4, X[1:, 0][::-1])
    assert_same(fastfc.train(table, y, monitor_every=20), fastfc.train(table, y))


def test_a_callback_finds_a_loss_before_the_first_record_is_due():
    losses = []
    quick(X, VALUES, monitor_every=2000, callback=lambda m: losses.append(m.history["loss"][-1]))
    assert len(losses) == 6
    assert losses[0] == pytest.approx(quick(X, VALUES).history["loss"][0])


def test_the_threads_of_blas_change_nothing_and_are_given_back():
    table, models = np.random.default_rng(1).normal(size=(12_000, 10)).cumsum(axis=1), []
    for threads in (1, 2):
        with threadpool_limits(threads):
            before = threadpool_info()
            models.append(quick(table, table[:, 0] * table[:, 1], epochs=1))
            assert threadpool_info() == before
    assert_same(*models)


def test_a_target_that_was_constant_in_training_may_vary_later():
    flat, varied = (np.column_stack([VALUES, other]) for other in (np.full(600, 2.5), X[:, 0]))
    model = quick(X, flat, validation=(X, varied))
    assert np.isfinite(model.history["validation_loss"]).all()
    assert model.score(X, varied) == pytest.approx(r2_score(varied, model.predict(X)))
    assert (model.partial_fit(X, flat).predict(X)[:, 1] == 2.5).all()
    with pytest.raises(ValueError, match="constant in training"):
        model.partial_fit(X, varied)


def test_the_layout_of_several_targets_changes_nothing():
    assert_same(quick(X, np.asfortranarray(X[:, :2])), quick(X, X[:, :2].copy()))


def test_score_does_not_ignore_weights_beside_a_source():
    with pytest.raises(TypeError, match="in place of sample_weight="):
        quick(X, LABELS).score([(X, LABELS)], sample_weight=np.ones(600))


def test_a_wild_target_does_not_spoil_the_median():
    assert fastfc.train(X, np.append(1e9, VALUES[1:]), loss="absolute").score(X, VALUES) > 0.9


@pytest.mark.parametrize("hidden", [(), (16,)])
def test_a_sparse_column_far_from_zero_is_used(hidden):
    table = sparse.csr_array(np.column_stack([X[:, 0] + 2000, X[:, 1:] > 1]))
    model = quick(table, X[:, 0] > 0, hidden=hidden)
    assert model.score(table, X[:, 0] > 0) > 0.95
    np.testing.assert_allclose(model.predict_proba(table.toarray()), model.predict_proba(table))


def test_weights_count_in_partial_fit_one_row_at_a_time():
    row, models = X[:1], [quick(X, VALUES, sample_weight=np.full(600, 7)) for _ in range(2)]
    before = models[0].predict(row)
    light, heavy = (
        model.partial_fit(row, before + 50, [weight], learning_rate=1e-4).predict(row) - before
        for model, weight in zip(models, (7, 140), strict=True)
    )
    assert 10 < heavy / light < 30


@pytest.mark.parametrize(("y", "metric"), [(LABELS, accuracy_score), (VALUES, r2_score)])
def test_a_score_over_chunks_is_that_of_the_whole(y, metric, random):
    model, weights = quick(X, y), np.arange(600) // 100 * random.random(600)
    chunks = [
        (X[at : at + 100], y[at : at + 100], weights[at : at + 100]) for at in range(0, 600, 100)
    ]
    assert model.score(chunks) == pytest.approx(metric(y, model.predict(X), sample_weight=weights))


@pytest.mark.parametrize("multiclass", WAYS)
def test_validation_with_a_class_of_one_row(multiclass):
    y = np.append(LABELS[:-1], "dog")
    model = quick(X, y, validation=0.5, multiclass=multiclass)
    assert list(model.classes) == ["ant", "bee", "cat", "dog"]
    assert model.history["validation_error"][-1] < 0.25


def test_validation_stops_early_and_keeps_the_best_weights(random):
    noise = random.normal(size=600)
    options = {"hidden": (64,), "epochs": 400, "patience": 20, "clip": None, "learning_rate": 0.01}
    model = quick(X[:100], noise[:100], validation=(X[100:], noise[100:]), **options)
    losses = model.history["validation_loss"]
    assert len(losses) == np.argmin(losses) + 21 < 400
    errors = (model.predict(X[100:]) - noise[100:]) / model.target.scale
    assert np.mean(errors**2) / 2 == pytest.approx(min(losses))


def test_the_encoding_is_learnt_from_the_training_rows_alone():
    model = quick(X, LABELS, validation=(X + 100, LABELS), monitor=(X - 100, LABELS))
    np.testing.assert_array_equal(
        model.encoding.scaling.center, quick(X, LABELS).encoding.scaling.center
    )


@pytest.mark.parametrize("options", [{}, {"multiclass": "one_vs_one"}, {"validation": 0.5}])
def test_watching_changes_nothing(options):
    watchers = {"monitor": (X[:99], LABELS[:99]), "monitor_every": 250, "callback": lambda m: None}
    watched = quick(X, LABELS, **watchers, **options)
    assert_same(watched, quick(X, LABELS, **options))
    history = watched.history
    assert history["step"][:3] == [0, 250, 500]
    assert {len(column) for column in history.values()} == {len(history["step"])}
    assert history["test_error"][-1] < 0.2 < history["test_error"][0]
    assert history["train_loss"][-1] < history["train_loss"][0]


def test_a_callback_sees_each_epoch_and_can_stop():
    scores = []

    def callback(model):
        scores.append(model.score(X, LABELS))
        return model.history["epoch"][-1] == 3

    assert quick(X, LABELS, callback=callback).history["epoch"] == [1, 2, 3]
    assert len(scores) == 3
    assert min(scores) > 0.7


def test_a_time_limit_ends_the_schedule_early(monkeypatch):
    ticks, positions = iter(range(10**6)), []
    monkeypatch.setattr(time, "perf_counter", lambda: next(ticks) / 1000)
    model = quick(
        X, LABELS, epochs=10**6, time_limit=1, callback=lambda m: positions.append(m.state.progress)
    )
    assert 100 < model.history["epoch"][-1] < 1000
    assert positions[-1].schedule > 0.5
    assert model.score(X, LABELS) > 0.85


class Log:
    def write(self, text):
        pass

    def flush(self):
        pass


def closed_file():
    with io.StringIO() as file:
        return file


@pytest.mark.parametrize("progress", [True, False, "auto"])
@pytest.mark.parametrize("stderr", [None, Log(), closed_file()], ids=["none", "log", "closed"])
def test_any_stderr_will_do(monkeypatch, stderr, progress):
    monkeypatch.setattr(sys, "stderr", stderr)
    assert quick(X, LABELS, progress=progress).score(X, LABELS) > 0.85


def test_the_progress_bar_shows_loss_and_time_left(monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    quick(X, LABELS, progress=True, epochs=2, callback=lambda model: time.sleep(0.11))
    assert "epoch 2, loss 0." in sys.stderr.getvalue()
    assert "left" in sys.stderr.getvalue()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"task": "ranking"}, ValueError, "task must be one of"),
        ({"task": "regression"}, ValueError, "y must hold numbers"),
        ({"hidden": (4, 0)}, ValueError, "hidden"),
        ({"hidden": (2.5,)}, TypeError, "hidden"),
        ({"hidden": (10**6, 10**6)}, ValueError, "limit"),
        ({"ensemble": 10**9}, ValueError, "limit"),
        ({"epochs": 0}, ValueError, "epochs"),
        ({"batch_size": "all"}, ValueError, "batch_size"),
        ({"learning_rate": -1}, ValueError, "learning_rate"),
        ({"learning_rate": 1, "l2": 1}, ValueError, "l2"),
        ({"dropout": 1}, ValueError, "dropout"),
        ({"output": "softmax", "loss": "squared"}, ValueError, "loss"),
        ({"quantile": 0.9}, ValueError, "quantile needs"),
        ({"sample_weight": np.zeros(600)}, ValueError, "zero for every row"),
        ({"sample_weight": -np.ones(600)}, ValueError, "sample_weight"),
        ({"class_weight": {"dog": 2}}, ValueError, "class_weight names 'dog'"),
        ({"class_weight": "equal"}, ValueError, "class_weight"),
        ({"validation": 1.0}, ValueError, "validation"),
        ({"validation": 1e-9}, ValueError, "holds out none"),
        ({"validation": (X[:2], ["ant", "dog"])}, ValueError, "validation's y has the label 'dog'"),
        ({"validation": [(X, LABELS)] * 2}, TypeError, "not a source of chunks"),
        ({"validation": lambda: [(X, LABELS)]}, TypeError, "not a source of chunks"),
        ({"patience": 3}, ValueError, "patience needs validation"),
        ({"sample_weight": np.full(600, 1e308)}, ValueError, "sample_weight"),
        ({"monitor": X}, TypeError, "monitor"),
        ({"callback": 3}, TypeError, "callback"),
        ({"time_limit": 0}, ValueError, "time_limit"),
        ({"threads": 0}, ValueError, "threads"),
        ({"engine": "gpu"}, ValueError, "engine"),
        ({"dtype": "int8"}, ValueError, "dtype"),
    ],
)
def test_bad_options_are_named(options, error, message):
    with pytest.raises(error, match=message):
        quick(X, LABELS, **options)
