"""Accuracy and training time of `fastfc.train` with its defaults, on a folder of tables.

    python -m benchmarks.accuracy FOLDER [--only NAME ...] [--folds 3] [--seed 0]
    python -m benchmarks.accuracy --rows 100000 1000000

The folder holds `index.csv` (columns `name` and `task`) and a `NAME.csv.gz` for each
table, whose last column is the target. Fold k tests on the rows with `index % 4 == k`.
scikit-learn's MLP and boosting are run beside fastfc, on one thread. If there is a
`peers.csv` (name, peer, error), its RealMLP figures are compared as well.
With --rows, time and memory are measured on synthetic tables of those lengths instead.
"""

import argparse
import time
import timeit
import tracemalloc
import warnings
from itertools import chain
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import pandas as pd
from sklearn import compose, ensemble, impute, neural_network, pipeline, preprocessing
from threadpoolctl import threadpool_limits

import fastfc


def mlp(X: pd.DataFrame, y: pd.Series, task: str, seed: int) -> Any:
    """Fit scikit-learn's MLP after imputation, scaling and one-hot coding."""
    numbers = pipeline.make_pipeline(
        impute.SimpleImputer(strategy="median"), preprocessing.StandardScaler()
    )
    texts = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = compose.make_column_transformer(
        (numbers, list(X.select_dtypes("number"))), (texts, list(X.select_dtypes(exclude="number")))
    )
    network = neural_network.MLPClassifier(random_state=seed)
    if task == "regression":
        network = compose.TransformedTargetRegressor(
            neural_network.MLPRegressor(random_state=seed),
            transformer=preprocessing.StandardScaler(),
        )
    return pipeline.make_pipeline(columns, network).fit(X, y)


def boosting(X: pd.DataFrame, y: pd.Series, task: str, seed: int) -> Any:
    """Fit HistGradientBoosting, which is told the text columns."""
    kind = ensemble.HistGradientBoostingClassifier
    if task == "regression":
        kind = ensemble.HistGradientBoostingRegressor
    texts = list(X.select_dtypes(exclude="number"))
    return kind(categorical_features=texts or None, random_state=seed).fit(X, y)


def ours(X: pd.DataFrame, y: pd.Series, task: str, seed: int) -> Any:
    """Fit fastfc."""
    return fastfc.train(X, y, task=task, seed=seed, threads=1, progress=False)


CONTENDERS = {"fastfc": ours, "mlp": mlp, "boosting": boosting}


def losses(model: Any, X: pd.DataFrame, y: pd.Series, task: str) -> dict[str, float]:
    """Return the error rate and log loss, or the RMSE over the targets' standard deviation."""
    predicted, truth = model.predict(X), y.to_numpy()
    if task == "regression":
        return {"error": np.sqrt(np.mean((predicted - truth) ** 2)) / truth.std()}
    classes = model.classes if isinstance(model, fastfc.Model) else model.classes_
    likelihood = (model.predict_proba(X) * (truth[:, None] == classes)).sum(axis=1)
    return {"error": np.mean(predicted != truth), "log loss": -np.log(likelihood + 1e-15).mean()}


def measure(folder: Path, name: str, task: str, folds: int, seed: int = 0) -> list[dict[str, Any]]:
    """Run the contenders in turn on each fold of one table."""
    X = pd.read_csv(folder / f"{name}.csv.gz")
    y = X.pop(X.columns[-1])
    results = []
    for fold in range(folds):
        test = X.index % 4 == fold
        rows = X[~test], y[~test]
        for contender, fit in CONTENDERS.items():
            began = time.process_time()
            model = fit(*rows, task, seed + fold)
            found = {"table": name, "contender": contender, "seconds": time.process_time() - began}
            results.append(found | losses(model, X[test], y[test], task))
    return results


def report(results: pd.DataFrame, recorded: pd.Series) -> None:
    """Print each table's figures, and fastfc's ratio to each peer in geometric mean."""
    means = results.groupby(["table", "contender"], sort=False).mean().unstack(sort=False)
    means["error", "realmlp"] = recorded
    errors, names = means["error"], [*CONTENDERS, "realmlp"]
    speedup = means["seconds", "mlp"] / means["seconds", "fastfc"]
    print("| table |", " | ".join(names), "| speed against mlp |")
    print("|---|" + "--:|" * (len(names) + 1))
    for table, row in errors[names].iterrows():
        cells = ["" if np.isnan(error) else f"{error:.3f}" for error in row]
        print(f"| {table} | {' | '.join(cells)} | {speedup[table]:.1f}x |")
    print("\n| fastfc against | error | log loss | speed |\n|---|--:|--:|--:|")
    for peer in names[1:]:
        ratios = [(errors["fastfc"] + 0.01) / (errors[peer] + 0.01)]
        if peer in CONTENDERS:
            ratios.append(means["log loss", "fastfc"] / means["log loss", peer])
            ratios.append(means["seconds", peer] / means["seconds", "fastfc"])
        cells = [f"{geometric_mean(r.dropna()):.3f}" if r.notna().any() else "" for r in ratios]
        print(f"| {peer} | {' | '.join([*cells, '', ''][:3])} |")


def one_row() -> None:
    """Print the time to predict one row of a numeric array, against a scaler and an MLP."""
    X = np.random.default_rng(0).normal(size=(2000, 20))
    y = X[:, 0] * X[:, 1] > 0
    peer = pipeline.make_pipeline(preprocessing.StandardScaler(), neural_network.MLPClassifier())
    calls = [model.predict for model in (fastfc.train(X, y), peer.fit(X, y))]
    rounds = [[timeit.timeit(lambda f=f: f(X[:1]), number=200) for f in calls] for _ in range(9)]
    own, theirs = np.min(rounds, axis=0) / 200 * 1e6
    print(f"\nOne row: {own:.1f} µs against {theirs:.0f} µs, {theirs / own:.1f}x")


def peak_megabytes(X: np.ndarray, y: np.ndarray) -> float:
    """Return the most that training allocates at once. One epoch shows it as well as many."""
    tracemalloc.start()
    fastfc.train(X, y, epochs=1, threads=1, progress=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def growth(lengths: list[int]) -> None:
    """Print the time and the memory of training on ten columns of each length."""
    print("| rows | networks | epochs | CPU seconds | MB beyond the input |\n" + "|--:" * 5 + "|")
    for rows in lengths:
        X = np.random.default_rng(0).normal(size=(rows, 10))
        y = X[:, 0] + X[:, 1] * X[:, 2] > 0
        began = time.process_time()
        recipe = fastfc.train(X, y, threads=1, progress=False).recipe
        figures = f"{time.process_time() - began:.2f} | {peak_megabytes(X, y):.0f}"
        print(f"| {rows:,} | {recipe.ensemble} | {recipe.epochs} | {figures} |", flush=True)


@threadpool_limits.wrap(1)
def main() -> None:
    """Measure the tables of the folder on the command line."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--rows", type=int, nargs="+", help="lengths of synthetic tables")
    parser.add_argument("--seed", type=int, default=0, help="of the first fold")
    parser.add_argument("--only", nargs="+", help="names of tables")
    parser.add_argument("--folds", type=int, default=3, choices=range(1, 5))
    args = parser.parse_args()
    if args.rows:
        growth(args.rows)
        return
    if args.folder is None:
        parser.error("give a folder of tables, or --rows")
    warnings.simplefilter("ignore")
    tasks = pd.read_csv(args.folder / "index.csv", index_col="name")["task"]
    recorded = pd.Series(dtype=float)
    if (args.folder / "peers.csv").exists():
        peers = pd.read_csv(args.folder / "peers.csv", index_col="name")
        recorded = peers.loc[peers["peer"] == "realmlp", "error"]
    names = args.only or list(tasks.index)
    measure(args.folder, names[0], tasks[names[0]], 1)  # imports and caches are not timed
    runs = (measure(args.folder, name, tasks[name], args.folds, args.seed) for name in names)
    report(pd.DataFrame(chain(*runs)).reindex(columns=COLUMNS), recorded)
    one_row()


COLUMNS = ["table", "contender", "error", "log loss", "seconds"]

if __name__ == "__main__":
    main()
