"""Where a file goes, and what is left when writing it fails. FASTFC_KILLS=100 is the full run."""

import errno
import gc
import os
import random
import stat
import subprocess
import sys
import time
import zipfile
from contextlib import suppress
from types import SimpleNamespace

import pytest

import fastfc
from fastfc.storage import atomic

ROOT = os.name == "posix" and os.getuid() == 0
KILLS = int(os.environ.get("FASTFC_KILLS", 4))
REFUSALS_DURING_A_RENAME = [PermissionError] if sys.platform == "win32" else []
NETWORK = fastfc.Network((100, 100))


@pytest.fixture(params=["save", "to_onnx"])
def write(request):
    return lambda path: (
        NETWORK.save(path) if request.param == "save" else fastfc.io.to_onnx(NETWORK, path)
    )


@pytest.fixture
def earlier(tmp_path):
    path = tmp_path / "model"
    path.write_text("earlier")
    return path


def assert_untouched(earlier):
    assert earlier.read_text() == "earlier"
    assert list(earlier.parent.iterdir()) == [earlier]


@pytest.mark.parametrize("name", ["model", "model.npz", "a b.é.v1", "x" * 255], ids=len)
def test_the_path_is_used_as_it_is(write, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    write(name)
    assert os.listdir() == [name]


def test_a_link_is_followed(tmp_path):
    (tmp_path / "versions").mkdir()
    (tmp_path / "latest").symlink_to("versions/1")
    for sizes in [(2, 2), (3, 3)]:  # first dangling, then not
        fastfc.Network(sizes).save(tmp_path / "latest")
        assert (tmp_path / "latest").is_symlink()
        assert fastfc.load(tmp_path / "versions/1").sizes == sizes


def test_a_new_file_follows_the_umask(write, tmp_path):
    before = os.umask(0o027)
    try:
        write(tmp_path / "model")
    finally:
        os.umask(before)
    assert stat.S_IMODE((tmp_path / "model").stat().st_mode) == 0o640


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_permissions_and_owner(write, earlier, mode):
    earlier.chmod(mode)
    os.utime(earlier, (0, 0))
    if ROOT:
        os.chown(earlier, 1234, 5678)
    old = earlier.stat()
    write(earlier)
    new = earlier.stat()
    assert (new.st_mode, new.st_uid, new.st_gid) == (old.st_mode, old.st_uid, old.st_gid)
    assert new.st_mtime > 0 and new.st_size > old.st_size


@pytest.mark.skipif(not ROOT, reason="only root can give a file to a foreign group")
def test_a_group_that_cannot_be_kept_passes_its_rights_to_no_other(earlier, monkeypatch):
    def deny(*_):
        raise PermissionError

    os.chown(earlier, -1, 5678)
    earlier.chmod(0o664)
    monkeypatch.setattr(os, "chown", deny)
    NETWORK.save(earlier)
    assert stat.S_IMODE(earlier.stat().st_mode) == 0o644


def test_a_read_only_file_is_not_replaced(write, earlier, monkeypatch):
    earlier.chmod(0o444)
    if ROOT:  # who may write anything
        monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(PermissionError):
        write(earlier)
    assert_untouched(earlier)


@pytest.mark.parametrize("code", [errno.EOPNOTSUPP, errno.ENOSYS, errno.EPERM])
def test_a_file_is_replaced_where_there_is_no_chmod(earlier, monkeypatch, code):
    def refuse(*_, **__):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "chmod", refuse)
    NETWORK.save(earlier)
    assert fastfc.load(earlier).sizes == NETWORK.sizes


@pytest.fixture
def like_windows(monkeypatch):
    """Return a list of open files, whose paths cannot be replaced."""
    readers, replace = [], os.replace

    def replace_unless_open(new, old):
        if any(not reader.closed and os.path.samefile(reader.name, old) for reader in readers):
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(new, old)

    if sys.platform != "win32":
        monkeypatch.setattr(atomic, "sys", SimpleNamespace(platform="win32"))
        monkeypatch.setattr(os, "replace", replace_unless_open)
    monkeypatch.setattr(atomic, "_WAITS", (0, 0, 0))
    return readers


def test_windows_waits_for_a_reader_to_finish(earlier, like_windows, monkeypatch):
    with earlier.open() as reader:
        like_windows.append(reader)
        monkeypatch.setattr(atomic, "time", SimpleNamespace(sleep=lambda _: reader.close()))
        NETWORK.save(earlier)
        assert reader.closed
    assert fastfc.load(earlier).sizes == NETWORK.sizes


def test_windows_names_a_reader_that_stays(write, earlier, like_windows):
    with earlier.open() as reader, pytest.raises(OSError, match=r"has it open.*model'"):
        like_windows.append(reader)
        write(earlier)
    assert_untouched(earlier)


def test_a_reader_of_the_checkpoint_does_not_end_training(tmp_path, like_windows, monkeypatch):
    monkeypatch.setattr("fastfc.data.loader.WINDOW_ROWS", 128)  # a checkpoint comes with each
    path, (X, y) = tmp_path / "run", fastfc.datasets.rings(200)

    def read_for_an_epoch(model):
        if model.history["epoch"][-1] == 2:
            like_windows.append(path.open("rb"))
        elif like_windows:
            like_windows[0].close()

    options = {"epochs": 5, "checkpoint_every": 0}
    with pytest.warns(UserWarning, match="checkpoint was skipped.*has it open"):
        model = fastfc.train(X, y, checkpoint=path, callback=read_for_an_epoch, **options)
    assert model.history["epoch"][-1] == 5
    assert (fastfc.load(path).predict_proba(X) == model.predict_proba(X)).all()


def test_a_pipe_is_not_replaced(write, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="a pipe"):
        write(tmp_path / "pipe")
    assert os.listdir(tmp_path) == ["pipe"] and (tmp_path / "pipe").is_fifo()


def test_paths_that_are_no_place_for_a_file(write, tmp_path):
    for folder in (tmp_path, f"{tmp_path}/new/"):
        with pytest.raises(IsADirectoryError):
            write(folder)
    with pytest.raises(FileNotFoundError, match=r"absent.+model'"):
        write(tmp_path / "absent/model")
    with pytest.raises(TypeError):
        write(1)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("room", [0, 40_000])
def test_a_full_disk_leaves_the_earlier_file(tmp_path, earlier, room):
    script = (
        "import resource, sys, fastfc; network = fastfc.Network((100, 100));"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room})); network.save(sys.argv[1])"
    )
    run = subprocess.run([sys.executable, "-Bc", script, earlier], capture_output=True, text=True)
    assert run.stderr.endswith(f"{os.strerror(errno.EFBIG)}: {str(earlier)!r}\n")
    assert_untouched(earlier)


@pytest.mark.parametrize("step", [(atomic, "_sync"), (os, "replace")], ids=["sync", "replace"])
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "no space"), KeyboardInterrupt()])
def test_a_late_failure_leaves_the_earlier_file(write, earlier, monkeypatch, step, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(*step, fail)
    with pytest.raises(type(error)):
        write(earlier)
    assert_untouched(earlier)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_with_a_member_open_is_still_a_keyboard_interrupt(earlier, monkeypatch):
    real_open, members = zipfile.ZipFile.open, []

    def open_and_interrupt(*arguments, **options):
        members.append(real_open(*arguments, **options))
        raise KeyboardInterrupt

    monkeypatch.setattr(zipfile.ZipFile, "open", open_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        NETWORK.save(earlier)
    with pytest.raises(ValueError, match="closed file"):
        members.pop().close()
    gc.collect()  # so that the abandoned zip complains here, if anywhere
    assert_untouched(earlier)


@pytest.fixture
def synced(write, earlier, monkeypatch):
    """Return what was synced in a save, each with the status of the path at that moment."""
    calls = []
    monkeypatch.setattr(atomic, "sys", SimpleNamespace(platform="linux"))
    monkeypatch.setattr(os, "fsync", lambda fd: calls.append((os.fstat(fd), earlier.stat())))
    write(earlier)
    return calls


def test_the_data_reach_the_disk_before_the_name_does(synced, earlier):
    file, before = synced[0]
    assert file.st_size == earlier.stat().st_size > before.st_size == len("earlier")


def test_the_new_name_is_synced_too(synced, earlier):
    _, (folder, after) = synced
    assert os.path.samestat(folder, earlier.parent.stat())
    assert os.path.samestat(after, earlier.stat())


@pytest.mark.parametrize("supported", [True, False])
def test_macos_empties_the_drives_cache_where_it_can(earlier, monkeypatch, supported):
    calls = []

    def fcntl(_, command):
        calls.append(command)
        if not supported:
            raise OSError(errno.ENOTSUP, "not on a network share")

    monkeypatch.setattr(atomic, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setitem(sys.modules, "fcntl", SimpleNamespace(fcntl=fcntl, F_FULLFSYNC="full"))
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("plain"))
    with atomic.replacing(earlier, commit=False):
        pass
    assert calls[0] == "full" and ("plain" in calls) != supported


SAVE_FOR_EVER = """
import itertools, sys, fastfc
networks = [fastfc.load(path) for path in sys.argv[2:]]
networks[0].save(sys.argv[1])
print(flush=True)
for network in itertools.cycle(networks):
    network.save(sys.argv[1])
"""


def test_after_a_kill_the_file_is_the_old_model_or_the_new(tmp_path):
    path, sources = tmp_path / "model", [tmp_path / "a", tmp_path / "b"]
    for width, source in enumerate(sources, 500):
        fastfc.Network((width, 500)).save(source)
    whole, delays, cut_short = [source.read_bytes() for source in sources], random.Random(0), 0
    for _ in range(KILLS):
        command = [sys.executable, "-c", SAVE_FOR_EVER, path, *sources]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as saver:
            try:
                assert saver.stdout.readline()
                time.sleep(delays.uniform(0, 0.05))
                with suppress(*REFUSALS_DURING_A_RENAME):
                    assert path.read_bytes() in whole  # as a reader finds it meanwhile
                assert saver.poll() is None
            finally:
                saver.kill()
        assert path.read_bytes() in whole
        for temporary in tmp_path.glob(".fastfc-*.tmp"):
            temporary.unlink()
            cut_short += 1
    print(f"{cut_short} of {KILLS} kills came while the new file was being written")
    assert cut_short or KILLS < 30
