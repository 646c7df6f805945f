"""The tests that are skipped on some platform, because it lacks what they need."""

import ctypes
import os
import sys
import sysconfig

WINDOWS = sys.platform == "win32"
WINE = WINDOWS and hasattr(ctypes.CDLL("ntdll"), "wine_get_version")
QEMU = os.environ.get("FASTFC_EMULATED") == "1"
FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))

# (whether it applies, reason, names of tests)
SKIPPED = [
    (
        WINDOWS,
        "Windows has no signal for CPU time",
        "test_ctrl_c_in_a_long_epoch_leaves_a_whole_network",
        "test_ctrl_c_keeps_exactly_the_steps_taken",
        "test_ctrl_c_stops_a_long_prediction",
        "test_the_floating_point_mode_and_numpys_global_state_are_untouched",
    ),
    (
        WINDOWS,
        "Windows would write out the many gigabytes of a file that is all holes",
        "test_the_last_rows_of_more_than_two_billion_values",
        "test_a_file_over_the_limit_is_refused_unread",
    ),
    (
        WINDOWS,
        "Windows has no umask, named pipe in a folder, limit on file size or sync of a folder",
        "test_a_new_file_follows_the_umask",
        "test_a_pipe_is_not_replaced",
        "test_a_full_disk_leaves_the_earlier_file",
        "test_the_new_name_is_synced_too",
    ),
    (WINE, "Wine makes no symbolic links", "test_a_link_is_followed"),
    (
        WINE,
        "joblib's workers wait for an empty message, which Wine's pipes do not deliver",
        "test_auto_shares_the_cores_among_joblib_workers",
        "test_grid_search_over_a_pipeline_in_two_processes",
    ),
    (
        QEMU,
        "emulation is too slow for a bound on the time to answer",
        "test_ctrl_c_in_a_long_epoch_leaves_a_whole_network",
        "test_ctrl_c_stops_a_long_prediction",
    ),
    (
        QEMU,
        "the process's memory and threads are the emulator's",
        "test_ten_thousand_rounds_leave_memory_and_threads_flat",
    ),
    (
        QEMU,
        "qemu aborts when the child of a process with threads starts one",
        "test_a_forked_child_trains_with_threads",
        "test_a_forked_child_trains_an_ensemble_with_threads",
    ),
]

# Packages that only tests use, and whether this Python has no wheel of them.
NO_WHEEL = {"polars": FREE_THREADED, "onnxruntime": sys.version_info >= (3, 15)}


def reason_to_skip(test):
    """Return why a test cannot run here, or None."""
    return next((why for applies, why, *tests in SKIPPED if applies and test in tests), None)


def reason_to_excuse(failure):
    """Return why a test or a file could not import what it needs here, or None."""
    for package, applies in NO_WHEEL.items():
        if applies and f"ModuleNotFoundError: No module named '{package}'" in failure:
            return f"{package} has no wheel for this Python"
    return None
