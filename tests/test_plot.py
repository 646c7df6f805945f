import io
import runpy
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from file_samples import table
from matplotlib import pyplot
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from scipy.sparse import csr_array
from sklearn.metrics import confusion_matrix

import fastfc
from fastfc import plot

pytestmark = pytest.mark.filterwarnings("error")

X, y = fastfc.datasets.rings(200)
Y = np.eye(2)[y]
LABELS = np.array(["$5 to $9", r"_a\b $^{$"])
FRAME = pd.DataFrame(X, columns=["$x$", r"$\oops$"])
OF_ROWS = [plot.decision_regions, plot.confusion_matrix, plot.rings]


@pytest.fixture(autouse=True)
def headless():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def model():
    test = FRAME[:50], LABELS[y[:50]]
    return fastfc.train(FRAME, LABELS[y], hidden=8, epochs=3, validation=0.2, monitor=test)


@pytest.fixture(scope="module")
def network():
    return fastfc.Network((2, 8, 2)).fit(X, Y, epochs=3, monitor=(X[:50], Y[:50]))


def curves(ax):
    return {line.get_label(): line.get_xydata().T.tolist() for line in ax.lines}


def test_importing_loads_no_matplotlib():
    code = "import fastfc, sys; fastfc.plot.rings, fastfc.datasets.rings; print(*sys.modules)"
    assert b"matplotlib" not in subprocess.check_output([sys.executable, "-c", code])


@pytest.mark.parametrize(("metric", "ylabel"), [("loss", "loss"), ("error", "error rate")])
def test_curves_are_the_history(model, network, metric, ylabel):
    cases = (model, "epoch", ["train", "test", "validation"]), (network, "step", ["train", "test"])
    for learner, unit, names in cases:
        ax, history = plot.learning_curves(learner, metric), learner.history
        assert curves(ax) == {name: [history[unit], history[f"{name}_{metric}"]] for name in names}
        assert (ax.get_xlabel(), ax.get_ylabel()) == (unit, ylabel)


def test_records_within_an_epoch_are_drawn_by_step():
    model = fastfc.train(X, y, hidden=(), epochs=2, monitor=True, monitor_every=50)
    assert curves(plot.learning_curves(model))["train"][0] == list(range(0, 401, 50))


def test_without_a_monitor_a_model_has_only_its_loss():
    model = fastfc.train(X, X[:, 0], hidden=(), epochs=2)
    assert curves(plot.learning_curves(model)) == {"train": [[1, 2], model.history["loss"]]}
    with pytest.raises(ValueError, match="'error' needs labels"):
        plot.learning_curves(model, "error")
    with pytest.raises(ValueError, match=r"no loss.*monitor="):
        plot.learning_curves(fastfc.Network((2, 2)))


def test_rings_without_a_monitor_opens_no_figure():
    with pytest.raises(ValueError, match=r"no error.*monitor="):
        plot.rings(fastfc.train(X, y, hidden=(), epochs=1), X, y)
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("engine", [fastfc.Network, fastfc.reference.Network])
def test_regions_have_the_colour_of_the_class_predicted_there(engine):
    unit = engine((2, 1))
    unit.set_parameters([[[1], [-2]]], [[5]])
    ax = plot.decision_regions(unit, X, y)
    (image,) = ax.images
    left, right, bottom, top = image.get_extent()
    assert image.origin == "lower"
    np.testing.assert_array_equal(X.clip([left, bottom], [right, top]), X)
    shades = np.asarray(image.get_array())
    across, up = np.meshgrid(*np.linspace([left, bottom], [right, top], len(shades)).T)
    score = across - 2 * up + 5
    for label, region in enumerate([score < -2, score > 2]):
        np.testing.assert_array_equal(ax.lines[label].get_xydata(), X[y == label])
        assert np.unique(shades[region], axis=0)[:, :3].tolist() == [
            list(to_rgb(ax.lines[label].get_color()))
        ]


def test_a_frames_columns_are_found_by_name(model):
    ax = plot.decision_regions(model, FRAME.iloc[:, ::-1].assign(note="text"), LABELS[y])
    assert [ax.get_xlabel(), ax.get_ylabel()] == list(FRAME)
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), X[y == 0])


def test_gaps_and_a_constant_column_leave_the_limits_sane(model):
    ax = plot.decision_regions(model, [[0, 1], [0, np.nan], [0, 3]], LABELS[[0, 0, 0]])
    assert ax.images[0].get_extent() == pytest.approx([-0.05, 0.05, 0.9, 3.1])


def test_sparse_rows_are_drawn_like_dense_ones(network):
    dense, sparse = (plot.decision_regions(network, rows, y) for rows in (X, csr_array(X)))
    assert curves(dense) == curves(sparse)


def test_confusion_counts_true_classes_by_row(model, network):
    expected = confusion_matrix(LABELS[y], model.predict(FRAME))
    ax = plot.confusion_matrix(model, FRAME, LABELS[y])
    np.testing.assert_array_equal(ax.images[0].get_array(), expected)
    written = {text.get_position(): int(text.get_text()) for text in ax.texts}
    assert written == {(j, i): count for (i, j), count in np.ndenumerate(expected) if count}
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("predicted class", "true class")
    expected = confusion_matrix(y, network.predict(X).argmax(axis=1))
    for targets in y, Y, y[:, None], list(y == 1):
        ax = plot.confusion_matrix(network, X, targets)
        np.testing.assert_array_equal(ax.images[0].get_array(), expected)


def test_a_class_that_training_lacked_is_drawn_too(model):
    truth = np.array(["rare", "rare", *LABELS[y[2:]]])
    ax = plot.confusion_matrix(model, FRAME, truth)
    expected = confusion_matrix(truth, model.predict(FRAME), labels=[*LABELS, "rare"])
    np.testing.assert_array_equal(ax.images[0].get_array(), expected)
    legend = plot.decision_regions(model, FRAME, truth).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == [*LABELS, "rare"]


def test_long_labels_keep_their_ends_and_leave_room_for_the_picture():
    labels = np.array([f"{'very ' * 40}long label {number}" for number in (1, 2)])[y]
    ax = plot.confusion_matrix(fastfc.train(X, labels, hidden=(), epochs=1), X, labels)
    ax.figure.draw_without_rendering()  # warns if the axes collapse
    assert ax.get_yticklabels()[1].get_text() == "very very very v…ery long label 2"


def test_hundreds_of_classes_stay_legible():
    network = fastfc.Network((2, 300), output="softmax")
    ax = plot.confusion_matrix(network, X, np.arange(200))
    assert not ax.texts and len(ax.get_xticks()) <= 30
    assert plot.decision_regions(network, X, np.arange(200)).get_legend() is None


def test_rings_has_truth_and_prediction_above_the_errors(network):
    figure = plot.rings(network, X, y)
    left, right, below = figure.axes
    assert left.get_position().x1 < right.get_position().x0
    assert below.get_position().y1 < left.get_position().y0
    for ax, classes in (left, y), (right, network.predict(X).argmax(axis=1)):
        drawn = [line.get_xydata().tolist() for line in ax.lines]
        assert drawn == [X[classes == label].tolist() for label in np.unique(classes)]
    assert curves(below) == curves(plot.learning_curves(network, "error"))
    assert all(ax.get_xlabel() and ax.get_ylabel() for ax in figure.axes)


def test_given_axes_are_used_and_no_other_figure_opens(network):
    figure = Figure()
    first, second, third = figure.subplots(3)
    assert plot.learning_curves(network, ax=first) is first
    assert plot.decision_regions(network, X, y, ax=second) is second
    assert plot.confusion_matrix(network, X, y, ax=third) is third
    assert plot.rings(network, X, y, figure=(other := Figure())) is other
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("draw", OF_ROWS)
def test_labels_and_column_names_are_plain_text(model, draw):
    svg = io.StringIO()
    with pyplot.rc_context({"svg.fonttype": "none"}):
        draw(model, FRAME, LABELS[y]).figure.savefig(svg, format="svg")
    texts = set(ElementTree.fromstring(svg.getvalue()).itertext())
    assert texts >= {*LABELS, *([] if draw is plot.confusion_matrix else FRAME)}


@pytest.mark.parametrize("draw", OF_ROWS)
def test_bad_arguments_are_named_before_a_figure_opens(model, network, draw):
    cases = [
        ("a model", y, TypeError, "Model or Network"),
        (fastfc.train(X, X[:, 0], epochs=1), y, ValueError, "not 'regression'"),
        (fastfc.Network((2, 1), output="identity"), y, ValueError, "not 'identity'"),
        (fastfc.Network((2, 4001)), y, ValueError, "at most 4,000"),
        (network, y[1:], ValueError, "y must have shape"),
        (network, y - 1, ValueError, "class numbers from 0 to 1"),
        (model, ["new"] * 200, ValueError, "'new'"),
    ]
    for learner, labels, error, message in cases:
        with pytest.raises(error, match=message):
            draw(learner, X, labels)
    assert not pyplot.get_fignums()


def test_regions_need_two_numeric_columns():
    with pytest.raises(ValueError, match="two numeric columns, not 3"):
        plot.decision_regions(fastfc.Network((3, 2)), np.ones((200, 3)), y)
    mixed = {"size": X[:, 0], "kind": LABELS[y]}
    with pytest.raises(ValueError, match="not number and category"):
        plot.decision_regions(fastfc.train(mixed, y, epochs=1), mixed, y)


@pytest.fixture(scope="module")
def flats():
    frame, signal = table(400)
    frame = frame.rename(columns={"town": "$t$"}).replace("北京", "$5 to $9")
    frame["wait"] = pd.to_timedelta(np.arange(400) % 50, unit="h")
    frame["vector"] = list(np.eye(2)[np.arange(400) % 2])
    return frame, signal


@pytest.fixture(scope="module")
def quantiles(flats):
    return fastfc.train(*flats, hidden=8, epochs=3, loss="quantile", quantile=[0.1, 0.5, 0.9])


def line_labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def points(ax):
    return [line.get_xydata() for line in ax.lines if line.get_linestyle() == "None"]


def test_importances_show_the_largest_shares_first(quantiles):
    ax, shares = plot.importances(quantiles, top=3), quantiles.importances
    largest = sorted(shares, key=shares.get, reverse=True)[:3]
    assert line_labels(ax) == largest
    assert [bar.get_width() for bar in ax.patches] == [shares[name] for name in largest]
    assert "6 other columns" in ax.get_xlabel()


@pytest.mark.parametrize(("output", "position", "top"), [(None, 1, 10), (0.9, 2, 2)])
def test_an_explanation_steps_from_the_baseline_to_the_prediction(
    quantiles, flats, output, position, top
):
    row = flats[0][:1]
    ax = plot.explanation(quantiles, row, output=output, top=top)
    ends = [quantiles.explain(row).baseline[position], quantiles.predict(row)[0, position]]
    np.testing.assert_allclose(points(ax)[0][:, 0], ends)
    starts, steps = np.array([(bar.get_x(), bar.get_width()) for bar in ax.patches]).T
    np.testing.assert_allclose([ends[0], *(starts + steps)], [*starts, ends[1]])
    assert len(steps) == min(top + 1, 9) and str(output or 0.5) in ax.get_xlabel()


def test_an_explanation_writes_each_kind_of_value(quantiles, flats):
    row = flats[0].iloc[0].to_dict() | {"$t$": "Rome", "size": None, "day": "2020-02-03"}
    row |= {"offset": 1234567.0, "wait": pd.Timedelta(90, "min"), "floor": 2}
    expected = {"$t$ = (unknown)", "size = (missing)", "day = 2020-02-03", "offset = 1,234,567"}
    expected |= {"wait = 1:30:00", "floor = 2", "constant = 14.62", "vector"}
    assert expected <= set(line_labels(plot.explanation(quantiles, row)))


def test_an_explanation_takes_a_row_in_any_form_and_shows_its_class(model):
    rows = FRAME[:1], FRAME.iloc[0], FRAME.iloc[0].to_dict(), X[0], X[0].tolist()
    axes = [plot.explanation(model, row) for row in rows]
    assert len({tuple(line_labels(ax)) for ax in axes}) == 1
    assert axes[0].get_xlabel() == f"probability of class {model.predict(FRAME[:1])[0]}"


def test_an_effect_has_each_rows_value_and_contribution(quantiles, flats):
    frame, values = flats[0], quantiles.explain(flats[0]).values
    present, missing = points(plot.effect(quantiles, frame, "size", output=0.9))
    gaps = frame["size"].isna()
    np.testing.assert_allclose(present, np.column_stack([frame["size"], values[:, 1, 2]])[~gaps])
    np.testing.assert_allclose(missing[:, 1], values[gaps, 1, 2])
    ax = plot.effect(quantiles, frame, 0)
    assert set(line_labels(ax)) == {*frame["$t$"].dropna(), "(missing)"}
    np.testing.assert_allclose([own[:, 0] for own in points(ax)], values[:, 0].T)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["0.1", "0.5", "0.9"]
    assert plot.effect(quantiles, frame, "wait").get_xlabel() == "wait (hours)"
    for rows in frame[frame["day"].isna()], frame:
        ax = plot.effect(quantiles, rows, "day")
        ax.figure.canvas.draw()
    assert "1970" in [label.get_text() for label in ax.get_xticklabels()]


def test_contributions_keep_the_users_text_plain(model, quantiles, flats):
    drawn = {
        r"$\oops$": plot.importances(model),
        f"probability of class {LABELS[0]}": plot.explanation(model, X[0], output=LABELS[0]),
        f"contribution to probability of class {LABELS[1]}": plot.effect(model, FRAME, r"$\oops$"),
        "$5 to $9": plot.effect(quantiles, flats[0], "$t$"),
    }
    for text, ax in drawn.items():
        svg = io.StringIO()
        with pyplot.rc_context({"svg.fonttype": "none"}):
            ax.figure.savefig(svg, format="svg")
        assert text in set(ElementTree.fromstring(svg.getvalue()).itertext())


def test_contributions_name_bad_arguments_before_a_figure_opens(quantiles, network, flats):
    frame = flats[0]
    cases = [
        (lambda: plot.importances(network), TypeError, "needs a Model"),
        (lambda: plot.importances(quantiles, top=0), ValueError, "top"),
        (lambda: plot.explanation(quantiles, frame), ValueError, "one row, not 400"),
        (lambda: plot.explanation(quantiles, frame[:1], output=0.3), ValueError, "a quantile"),
        (lambda: plot.effect(quantiles, frame, "price"), ValueError, "not 'price'"),
        (lambda: plot.effect(quantiles, frame, "vector"), ValueError, "words or vectors"),
        (lambda: plot.effect(quantiles, frame[:0], "size"), ValueError, "no rows"),
    ]
    for draw, error, message in cases:
        with pytest.raises(error, match=message):
            draw()
    assert not pyplot.get_fignums()


def test_the_example_of_explaining_draws_its_picture(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "explaining.py"))
    assert "most important: 'area'" in capsys.readouterr().out
    assert pyplot.imread("explaining.png").std() > 0
