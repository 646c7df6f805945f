"""Reproduce the MLP rows of the Fashion-MNIST benchmark (Xiao, Rasul and Vollgraf, 2017).

python -m benchmarks.fashion_mnist [FOLDER] [--scikit-learn]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from sklearn import neural_network
from sklearn.preprocessing import StandardScaler

import fastfc.sklearn
from fastfc.datasets import read_idx

DEBIAN_FOLDER = "/usr/share/datasets/fashion-mnist"  # apt-get install dataset-fashion-mnist
PUBLISHED = {(100, "relu"): 0.871, (100, "tanh"): 0.868, (10, "relu"): 0.848}


def read(folder: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the flattened images of "train" or "t10k", and their labels."""
    images = read_idx(folder / f"{part}-images-idx3-ubyte.gz")
    return images.reshape(len(images), -1), read_idx(folder / f"{part}-labels-idx1-ubyte.gz")


def main() -> None:
    """Print a Markdown table of test accuracies."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default=DEBIAN_FOLDER, help="of IDX files")
    parser.add_argument("--scikit-learn", action="store_true", help="also fit its MLPClassifier")
    arguments = parser.parse_args()
    (X, y), (X_test, y_test) = (read(arguments.folder, part) for part in ("train", "t10k"))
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
