"""Reproduce the MLP rows of the Fashion-MNIST benchmark (Xiao, Rasul and Vollgraf, 2017).

python -m benchmarks.fashion_mnist [FOLDER] [--scikit-learn | --defaults]

With --defaults, compare `fastfc.train` on the raw bytes with scikit-learn's default MLP.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import neural_network
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import fastfc.sklearn
from benchmarks.long_tables import peak_megabytes
from benchmarks.pages import publishing
from fastfc.datasets import read_idx

DEBIAN_FOLDER = "/usr/share/datasets/fashion-mnist"  # apt-get install dataset-fashion-mnist
PUBLISHED = {(100, "relu"): 0.871, (100, "tanh"): 0.868, (10, "relu"): 0.848}


def read(folder: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the flattened images of "train" or "t10k", and their labels."""
    images = read_idx(folder / f"{part}-images-idx3-ubyte.gz")
    return images.reshape(len(images), -1), read_idx(folder / f"{part}-labels-idx1-ubyte.gz")


@threadpool_limits.wrap(1)
def defaults(X: np.ndarray, y: np.ndarray, X_test: np.ndarray, y_test: np.ndarray) -> None:
    """Print what each library reaches with its defaults, on one thread."""
    peer = make_pipeline(StandardScaler(), neural_network.MLPClassifier(random_state=0))
    fits = {f"fastfc, seed {s}": partial(fastfc.train, seed=s, threads=1) for s in range(3)}
    print("| | accuracy | CPU seconds |\n|---|--:|--:|")
    for name, fit in (fits | {"scikit-learn": peer.fit}).items():
        began = time.process_time()
        model = fit(X, y)
        seconds = time.process_time() - began
        print(f"| {name} | {model.score(X_test, y_test):.4f} | {seconds:.2f} |", flush=True)
    print(f"\nfastfc's memory beyond the input: {peak_megabytes(X, y):.0f} MB")


def main() -> None:
    """Print a Markdown table of test accuracies."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default=DEBIAN_FOLDER, help="of IDX files")
    parser.add_argument("--scikit-learn", action="store_true", help="also fit its MLPClassifier")
    parser.add_argument("--defaults", action="store_true", help="compare fastfc.train instead")
    arguments = parser.parse_args()
    (X, y), (X_test, y_test) = (read(arguments.folder, part) for part in ("train", "t10k"))
    if arguments.defaults:
        with publishing("fashion_mnist", arguments.folder == Path(DEBIAN_FOLDER)):
            defaults(X, y, X_test, y_test)
        return
    scaler = StandardScaler()
    X, X_test = scaler.fit_transform(X), scaler.transform(X_test)
    modules = {"fastfc": fastfc.sklearn}
    if arguments.scikit_learn:
        modules["scikit-learn"] = neural_network

    print("| hidden layer | library | published | accuracy | epochs | CPU seconds |")
    print("|---|---|--:|--:|--:|--:|")
    for (units, activation), published in PUBLISHED.items():
        for name, module in modules.items():
            began = time.process_time()
            mlp = module.MLPClassifier(units, activation, random_state=0).fit(X, y)
            seconds = time.process_time() - began
            figures = (
                f"{published} | {mlp.score(X_test, y_test):.3f} | {mlp.n_iter_} | {seconds:.1f}"
            )
            print(f"| {units} {activation} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
