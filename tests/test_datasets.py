import gzip
import os
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from fastfc.datasets import read_idx, rings, threshold

CODES = {"uint8": 8, "int8": 9, "int16": 11, "int32": 12, "float32": 13, "float64": 14}
FASHION = Path("/usr/share/datasets/fashion-mnist")
MUTATIONS = int(os.environ.get("FASTFC_MUTATIONS", "300"))
either_form = pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])


def header(shape, code=8):
    return struct.pack(f">HBB{len(shape)}I", 0, code, len(shape), *shape)


def idx(array):
    body = array.astype(array.dtype.newbyteorder(">")).tobytes()
    return header(array.shape, CODES[array.dtype.name]) + body


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "data").write_bytes(content)
        return read_idx(tmp_path / "data", **options)

    return read


@pytest.fixture
def peak_bytes():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


def test_rings_have_the_moments_of_their_definition():
    X, y = rings(200_000)
    assert X.shape == (200_000, 2) and set(y) == {0, 1}
    assert y.mean() == pytest.approx(0.5, abs=0.005)
    for c in (0, 1):
        mean_square_radius = (50 * c + 5) ** 2 + 10**2 / 12
        variance = mean_square_radius / 2 + 30**2 / 12
        np.testing.assert_allclose(X[y == c].mean(axis=0), 15, atol=0.5)
        np.testing.assert_allclose(np.cov(X[y == c].T) / variance, np.eye(2), atol=0.02)


def test_threshold_is_the_sign_of_even_steps():
    X, y = threshold()
    np.testing.assert_array_equal(X, np.linspace(-50, 50, 100)[:, None])
    assert y.tolist() == [0] * 50 + [1] * 50
    assert threshold(3)[1].tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    "draw", [lambda s: rings(seed=s)[0], lambda s: threshold(99, s, noise=9)[1]]
)
def test_the_seed_decides_the_draw(draw):
    assert np.array_equal(draw(1), draw(1))
    assert not np.array_equal(draw(1), draw(2))


@pytest.mark.parametrize("generator", [rings, threshold])
def test_generators_name_a_bad_argument(generator):
    with pytest.raises(ValueError, match="rows"):
        generator(0)
    with pytest.raises(TypeError, match="seed"):
        generator(seed=0.5)


@either_form
@pytest.mark.parametrize("dtype", CODES)
@pytest.mark.parametrize("shape", [(7,), (3, 4, 5), (0, 28, 28), (700, 1001)])
def test_idx_round_trip(read, pack, dtype, shape):
    array = np.resize(np.arange(-120, 121).astype(dtype), shape)
    found = read(pack(idx(array)))
    np.testing.assert_array_equal(found, array, strict=True)
    assert found.flags.writeable and found.flags.aligned


def test_idx_is_big_endian(read):
    assert read(b"\0\0\x0b\x01" + b"\0\0\0\x02" + b"\x01\x02\xff\xfe").tolist() == [258, -2]


@either_form
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "0 of the 4 bytes for its header"),
        (b"<html>Not found</html>", "does not begin"),
        (header([1], code=10) + b"x", "type code"),
        (header([]), "0 dimensions"),
        (header([1] * 33) + b"x", "33 dimensions"),
        (header([2, 3])[:-1], "7 of the 8 bytes for its shape"),
        (header([2, 3]) + bytes(5), "5 of the 6 bytes"),
        (header([2, 3]) + bytes(7), "more data"),
        (header([2**16, 2**17]) + bytes(9), "9 of the 8,589,934,592 bytes"),
        (header([2**16, 2**17 + 1]), "over the limit"),
        (header([2**32 - 1] * 32), "over the limit"),
        (header([0, *[2**32 - 1] * 3]), "over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(read, pack, content, cause, peak_bytes):
    with pytest.raises(ValueError, match=f"data' as IDX: .*{cause}"):
        read(pack(content))
    assert peak_bytes() < 2 << 20


def test_gzip_damage_is_found_even_after_the_data(read):
    packed = gzip.compress(header([3]) + b"abc")
    for content in packed[:-1], packed[:-8] + bytes(4) + packed[-4:], packed + b"junk":
        with pytest.raises(ValueError, match="gzip is damaged"):
            read(content)


def test_surplus_is_never_inflated(read, peak_bytes):
    content = gzip.compress(header([1]) + b"x") + gzip.compress(bytes(1 << 18)) * 400
    with pytest.raises(ValueError, match="more data"):
        read(content)
    assert peak_bytes() < 2 << 20


def test_max_bytes_is_exact(read):
    content = idx(np.zeros(5, np.int32))
    assert read(content, max_bytes=20).shape == (5,)
    with pytest.raises(ValueError, match="max_bytes=19"):
        read(content, max_bytes=19)


def test_a_bad_path_is_not_called_damage(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_idx(tmp_path / "absent")
    with pytest.raises(TypeError):
        read_idx(None)


def mutate(content, random):
    """Overwrite, insert, delete or cut off some bytes, in the header half of the time."""
    at = random.integers(min(len(content), 16) if random.random() < 0.5 else len(content))
    new = random.bytes(random.integers(1, 5))
    edits = [(new, len(new)), (new[:1], 1), (new, 0), (b"", len(new)), (b"", len(content))]
    added, removed = edits[random.integers(len(edits))]
    return content[:at] + added + content[at + removed :]


def test_a_mutated_file_loads_whole_or_is_refused(read, peak_bytes):
    random, refused = np.random.default_rng(0), 0
    for _ in range(MUTATIONS):
        shape = random.integers(1, 7, random.integers(1, 4))
        plain = idx(random.integers(100, size=shape).astype(random.choice(list(CODES))))
        changed, packed = mutate(plain, random), gzip.compress(plain, mtime=0)
        forms = [(changed, changed), (gzip.compress(changed), changed)]
        content, meaning = [*forms, (mutate(packed, random), plain)][random.integers(3)]
        try:
            assert idx(read(content)) == meaning
        except ValueError as error:
            assert "as IDX: " in str(error)
            refused += 1
    assert MUTATIONS / 2 < refused < MUTATIONS
    assert peak_bytes() < 8 << 20


@pytest.mark.skipif(not FASHION.exists(), reason="needs Debian's dataset-fashion-mnist")
def test_fashion_mnist():
    images = read_idx(FASHION / "t10k-images-idx3-ubyte.gz")
    assert images.shape == (10_000, 28, 28) and images.dtype == np.uint8
    assert np.bincount(read_idx(FASHION / "t10k-labels-idx1-ubyte.gz")).tolist() == [1000] * 10
