"""Any form of good input gives the result of a clean copy. Bad input is named, and does no harm."""

import inspect
import itertools
from fractions import Fraction

import numpy as np
import pytest
from cases import assert_close, assert_same, problem
from scipy import sparse

import fastfc
from fastfc.engine.options import Options

SIZES = (6, 9, 3)
X, Y = problem(SIZES, 300)
X = (X > 0.3).astype(float)  # every form below holds these values exactly
WEIGHTS = (np.arange(300) % 5 > 0).astype(float)


def network(sizes=SIZES, **options):
    return fastfc.Network(sizes, **{"output": "softmax"} | options)


def changed(array, index, value):
    array = np.array(array, type(value) if isinstance(value, complex) else float)
    array[index] = value
    return array


def unaligned(array):
    return np.frombuffer(b"." + array.tobytes(), offset=1).reshape(array.shape)


FORMS = {
    "strided": lambda a: a.repeat(2, axis=-1)[..., ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "fortran": np.asfortranarray,
    "read-only": lambda a: np.frombuffer(a.tobytes()).reshape(a.shape),
    "unaligned": unaligned,
    "matrix": lambda a: a.view(np.matrix),
    "masked": np.ma.array,
    "list": np.ndarray.tolist,
    **{t: lambda a, t=t: a.astype(t) for t in (">f8", ">f4", "f2", "g", "i8", "u1", "?", "O")},
}


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("form", FORMS)
def test_any_form_gives_the_result_of_a_clean_copy(form, dtype):
    x, y, weights = (FORMS[form](array.copy()) for array in (X, Y, WEIGHTS))
    options = {"dropout": 0.1, "label_smoothing": 0.1}
    net = network(dtype=dtype).fit(x, y, sample_weight=weights, **options)
    assert_same(net, network(dtype=dtype).fit(X, Y, sample_weight=WEIGHTS, **options))
    assert_same(net.gradients(x, y, weights), net.gradients(X, Y, WEIGHTS))
    np.testing.assert_array_equal(net.predict(x), net.predict(X), strict=True)
    np.testing.assert_array_equal(net.predict(x[:1]), net.predict(X[:1]), strict=True)
    for given, clean in (x, X), (y, Y), (weights, WEIGHTS):
        np.testing.assert_array_equal(np.ravel(given), clean.ravel())


@pytest.mark.parametrize("shape", [(300,), (1, 300)])
def test_a_single_output_may_be_flat_or_a_row(shape):
    flat, column = (
        fastfc.Network((6, 1)).fit(X, y, sample_weight=WEIGHTS.reshape(y.shape))
        for y in (Y[:, 0].reshape(shape), Y[:, :1])
    )
    assert_same(flat, column)


def test_numbers_of_any_type_serve_as_options():
    odd = {"epochs": np.uint8(2), "batch_size": np.int8(7), "learning_rate": Fraction(1, 4)}
    odd |= {"l2": np.float32(0.5), "clip": np.int16(2), "label_smoothing": Fraction(1, 8)}
    odd |= {"epsilon": np.float16(0.125), "weight_decay": Fraction(1, 2), "threads": np.int8(1)}
    plain = {name: int(v) if v == int(v) else float(v) for name, v in odd.items()}
    nets = (network(np.int8(SIZES)).fit(X, Y, optimizer="adam", **o) for o in (odd, plain))
    assert_same(*nets)


def test_a_batch_larger_than_the_data_is_all_of_it():
    assert_same(*(network().fit(X, Y, epochs=20, batch_size=size) for size in (300, 10**18)))


def with_wide_indices(dense):
    rows = sparse.csr_array(dense)
    rows.indices, rows.indptr = rows.indices.astype("i8"), rows.indptr.astype("i8")
    return rows


def unsorted_and_repeated(dense):
    rows, columns = (index[::-1].repeat(2) for index in np.nonzero(dense[::-1]))
    starts = np.searchsorted(len(dense) - 1 - rows, np.arange(len(dense) + 1))
    return sparse.csr_array((np.full(len(rows), 0.5), columns, starts), dense.shape)


SPARSE_FORMS = [with_wide_indices, unsorted_and_repeated, sparse.csr_matrix, sparse.csc_array]
SPARSE_FORMS += [sparse.coo_array, sparse.lil_array, lambda a: sparse.csr_array(a.astype(bool))]


@pytest.mark.parametrize("options", [{"l2": 0.1, "clip": 1, "dropout": 0.2}, {"batch_size": 32}])
@pytest.mark.parametrize("form", SPARSE_FORMS)
def test_sparse_rows_give_the_dense_result(form, options):
    rows = form(X)
    net = network().fit(rows, Y, **options)
    assert_close(net, network().fit(X, Y, **options))
    np.testing.assert_allclose(net.predict(rows), net.predict(X))
    np.testing.assert_array_equal(rows.data, form(X).data)


def test_sparse_rows_may_all_be_empty():
    assert_close(*(network().fit(x, Y) for x in (sparse.csr_array(X.shape), 0 * X)))


def test_sparse_rows_are_never_made_dense():
    rows = sparse.eye_array(500_000, format="csr")  # 2 TB if dense
    labels = np.arange(500_000) % 2
    net = fastfc.Network((500_000, 1), loss="cross_entropy").fit(rows, labels, 2, 0.1, l2=1e-9)
    assert net.predict(rows)[1::2].mean() > net.predict(rows)[::2].mean() + 0.04


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize(
    ("indices", "starts"),
    [([10**9], [0, 1, 1]), ([-(10**9)], [0, 1, 1]), ([0], [0, 10**9, 1]), ([], [0, 10**9, 0])],
)
def test_sparse_rows_that_point_outside_themselves_are_refused(kind, indices, starts):
    rows = kind((np.ones(len(indices)), indices, starts), (2, 2))
    with pytest.raises(ValueError, match="X is not a valid sparse matrix"):
        network((2, 2)).predict(rows)


@pytest.mark.parametrize("batch_size", [1, 2])
def test_the_last_rows_of_more_than_two_billion_values(batch_size, tmp_path):
    x, y = problem((4096, 2), 3)
    huge = np.memmap(tmp_path / "rows", "float32", "w+", shape=(2**20 + 3, 4096))  # 16 GiB of holes
    (tmp_path / "rows").unlink()
    targets, weights = np.full((len(huge), 2), 0.5), np.zeros(len(huge))
    huge[-3:], targets[-3:], weights[-3:] = x, y, 1
    large, small = (network((4096, 2), dtype="float32") for _ in range(2))
    large.fit(huge, targets, batch_size=batch_size, sample_weight=weights)
    assert_same(large, small.fit(x, y, batch_size=batch_size))


@pytest.mark.parametrize("kind", [fastfc.Network, fastfc.reference.Network])
@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"X": X[:0], "Y": Y[:0]}, ValueError, "X has no rows"),
        ({"X": X[:, :0]}, ValueError, r"X must have shape \(rows, 6\)"),
        ({"X": X[0]}, ValueError, "X must have shape"),
        ({"X": X[None]}, ValueError, "X must have shape"),
        ({"X": None}, ValueError, "X must have shape"),
        ({"X": sparse.csr_array(X[:, 1:])}, ValueError, "X must have shape"),
        ({"X": [[1] * 6, [1]]}, ValueError, "X must be a rectangular array"),
        ({"X": X.astype(str)}, TypeError, "X must hold real numbers"),
        ({"X": changed(X, 0, 1j)}, TypeError, "X must hold real numbers"),
        ({"X": sparse.csr_array(changed(X, 0, 1j))}, TypeError, "X must hold real numbers"),
        ({"X": changed(X, np.s_[7:, 2], np.inf)}, ValueError, "X .* row 7, column 2 is inf"),
        ({"X": sparse.csr_array(changed(X, (7, 2), np.nan))}, ValueError, "X .* row 7, column 2"),
        ({"X": np.ma.array(X, mask=changed(0 * X, (7, 2), 1))}, ValueError, "X .* row 7, column 2"),
        ({"Y": Y[1:]}, ValueError, r"Y must have shape \(300, 3\)"),
        ({"Y": Y.argmax(1)}, ValueError, "Y must have shape"),
        ({"Y": changed(Y, (4, 1), np.nan)}, ValueError, "Y .* row 4, column 1 is nan"),
        ({"Y": changed(Y, 4, 0)}, ValueError, "Y .* sum to 1.* row 4"),
        ({"Y": changed(Y, 4, [2, -1, 0])}, ValueError, "Y .* between 0 and 1.* row 4"),
        ({"sample_weight": WEIGHTS[1:]}, ValueError, "sample_weight .* 300 rows"),
        ({"sample_weight": changed(WEIGHTS, 5, -1)}, ValueError, "sample_weight .* row 5"),
        ({"sample_weight": changed(WEIGHTS, 5, np.nan)}, ValueError, "sample_weight .* row 5"),
        ({"sample_weight": 0 * WEIGHTS}, ValueError, "sample_weight is zero for every row"),
        ({"monitor": (X, Y[1:])}, ValueError, "monitor's Y must have shape"),
        ({"learning_rate": 0.5, "l2": 2}, ValueError, "learning_rate=0.5 with l2=2"),
        ({"nesterov": True}, ValueError, "nesterov needs optimizer='momentum'"),
        ({"learning_rat": 0.1}, TypeError, "learning_rat"),
    ],
)
def test_bad_data_are_named_and_change_nothing(kind, arguments, error, message):
    net, fresh = (kind(SIZES, output="softmax") for _ in range(2))
    with pytest.raises(error, match=message) as caught:
        net.fit(**{"X": X, "Y": Y} | arguments)
    assert caught.type is not fastfc.DivergenceError
    if "X" in arguments:
        with pytest.raises(error, match=message):
            net.predict(arguments["X"])
    assert_same(net.fit(X, Y), fresh.fit(X, Y))


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e300])
@pytest.mark.parametrize("batch_size", [1, 32])
def test_no_activation_hides_a_value_that_is_not_finite(activation, value, batch_size):
    net, rows = network(activation=activation, dtype="float32"), changed(X, (7, 2), value)
    for call in (
        lambda: net.fit(rows, Y, batch_size=batch_size, dropout=0.9),
        lambda: net.predict(rows[:8]),
        lambda: net.evaluate(rows, Y),
        lambda: net.gradients(rows, Y),
    ):
        with pytest.raises(ValueError, match="X must be finite in float32, but row 7, column 2"):
            call()


NONSENSE = [-1, np.nan, np.inf, 1j, "nonsense", b"", [], {}, np.ones((2, 2)), object()]
FIT_OPTIONS = {*inspect.signature(fastfc.Network.fit).parameters, *Options.__dataclass_fields__}
DEFINITION = set(inspect.signature(fastfc.Network).parameters)


@pytest.mark.parametrize("name", sorted((FIT_OPTIONS | DEFINITION) - {"self", "options"}))
def test_nonsense_in_any_argument_is_named(name):
    for value in NONSENSE:
        with pytest.raises((TypeError, ValueError), match=name):
            if name in DEFINITION:
                network(**{name: value})
            else:
                network().fit(**{"X": X, "Y": Y, name: value})


@pytest.mark.parametrize("threads", ["all", -1, 0, 1.0, True, None, 1025])
def test_predict_checks_threads_for_one_row_too(threads):
    with pytest.raises((TypeError, ValueError), match="threads"):
        network().predict(X[:1], threads)


@pytest.mark.parametrize(
    "sizes",
    [(5,), (5, 0, 2), (5, 1), (2**32, 2**32), (2**64, 2), (1, 2**31, 2), itertools.repeat(2)],
)
def test_impossible_sizes_are_refused(sizes):
    with pytest.raises(ValueError, match="sizes"):
        network(sizes)


def test_the_deepest_network_allowed_trains():
    x, y = problem((2, 2), 5)
    nets = (kind((2,) * 1001).fit(x, y) for kind in (fastfc.Network, fastfc.reference.Network))
    assert_close(*nets)


def test_parameters_are_copied_both_ways_and_checked():
    net = network()
    weights, biases = net.get_parameters()
    net.set_parameters([np.asfortranarray(w) for w in weights], [b.tolist() for b in biases])
    weights[1][2, 1] = biases[0][0] = np.nan
    for bad, message in [
        (weights, r"weights\[1\] .* row 2, column 1 is nan"),
        (weights[:1], "weights must have 2 arrays"),
        ([w.T for w in weights], r"weights\[0\] must have shape \(6, 9\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            net.set_parameters(bad, biases)
    assert_same(net, network())


@pytest.mark.parametrize(
    "name", ["sizes", "activation", "output", "loss", "dtype", "quantile", "power"]
)
def test_the_definition_cannot_be_changed(name):
    other = fastfc.Network((6, 1), "relu", "identity", "quantile", "float32", quantile=0.1)
    with pytest.raises(AttributeError, match=name):
        setattr(network(), name, getattr(other, name))


@pytest.mark.parametrize("order", [[300], [-1], [0.5], [[[0]]], [True]], ids=str)
def test_a_session_visits_only_rows_that_exist(order):
    with network().session(X, Y, Options()) as session:
        with pytest.raises((TypeError, ValueError), match="order"):
            session.load(order)
        assert session.advance() == 0


@pytest.mark.parametrize("dtype", ["u1", "i4", "l", "q", ">i8"])
def test_a_session_keeps_its_own_copy_of_an_order_of_any_type(dtype):
    net, order = network(), np.arange(200).astype(dtype)
    with net.session(X, Y, Options()) as session:
        session.load(order)
        order[:] = 0
        session.advance()
    assert_same(net, network().fit(X[:200], Y[:200], shuffle=False))


def test_a_session_that_has_ended_cannot_change_the_network():
    net = network()
    with net.session(X, Y, Options()) as session:
        pass
    with pytest.raises(RuntimeError, match="ended"):
        session.load(range(300))
        session.advance()
    assert_same(net, network())


def test_the_reference_has_the_same_interface_and_shares_no_arithmetic():
    def interface(kind):
        members = inspect.getmembers(kind, inspect.isfunction)
        return {n: inspect.signature(f) for n, f in members if n[0] != "_" or n == "__init__"}

    assert interface(fastfc.Network) == interface(fastfc.reference.Network)
    assert not issubclass(fastfc.Network, fastfc.reference.Network)
    assert not issubclass(fastfc.reference.Network, fastfc.Network)


def test_an_option_that_would_do_nothing_is_refused():
    with pytest.raises(ValueError, match="momentum needs optimizer='momentum'"):
        network().fit(X, Y, momentum=0.5)
    with pytest.raises(ValueError, match="quantile needs loss='quantile'"):
        network(quantile=0.9)


def test_the_error_rate_of_several_labels_counts_each_label():
    net = fastfc.Network((1, 2), parameters=([[[1, 2]]], [[0, 0]]))
    assert net.evaluate([[1], [-1]], [[1, 1], [0, 1]])["error"] == 0.25
    assert net.evaluate([[1], [-1]], [[0, 1], [1, 0]])["error"] == 0
