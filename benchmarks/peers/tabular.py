"""Other libraries' default models for tables, each fitted from the raw frame on one thread."""

from typing import Any

import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler


def _text_columns(X: pd.DataFrame) -> list[str]:
    return list(X.select_dtypes(exclude=["number", "bool"]))


def _preparation(X: pd.DataFrame, sparse: bool) -> ColumnTransformer:
    """Impute medians, scale the numbers and one-hot code the text."""
    texts = _text_columns(X)
    numbers = [column for column in X if column not in texts]
    return make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=sparse), texts),
    )


def catboost(X: pd.DataFrame, y: pd.Series, task: str, seed: int) -> Any:
    """Fit CatBoost, which is told the text columns and takes no missing value in them."""
    texts = _text_columns(X)
    kind = CatBoostRegressor if task == "regression" else CatBoostClassifier
    model = kind(
        cat_features=texts, random_seed=seed, thread_count=1, verbose=0, allow_writing_files=False
    )
    fill = FunctionTransformer(lambda rows: rows.fillna(dict.fromkeys(texts, "missing")))
    return make_pipeline(fill, model).fit(X, y)


def lightgbm(X: pd.DataFrame, y: pd.Series, task: str, seed: int) -> Any:
    """Fit LightGBM, with the text as categoricals."""
    types = dict.fromkeys(_text_columns(X), "category")
    kind = LGBMRegressor if task == "regression" else LGBMClassifier
    convert = FunctionTransformer(lambda rows: rows.astype(types) if types else rows)
    return make_pipeline(convert, kind(random_state=seed, n_jobs=1, verbose=-1)).fit(X, y)


def mlp(X: pd.DataFrame, y: pd.Series, task: str, seed: int) -> Any:
    """Fit scikit-learn's MLP, with a standardised regression target."""
    model = MLPClassifier(random_state=seed)
    if task == "regression":
        regressor = MLPRegressor(random_state=seed)
        model = TransformedTargetRegressor(regressor, transformer=StandardScaler())
    return make_pipeline(_preparation(X, sparse=False), model).fit(X, y)


def linear(X: pd.DataFrame, y: pd.Series, task: str, seed: int) -> Any:
    """Fit ridge or logistic regression, with enough iterations to converge."""
    model = Ridge() if task == "regression" else LogisticRegression(max_iter=1000)
    return make_pipeline(_preparation(X, sparse=True), model).fit(X, y)


def constant(X: pd.DataFrame, y: pd.Series, task: str, seed: int) -> Any:
    """Predict the training rows' mean, or their classes' shares."""
    return (DummyRegressor() if task == "regression" else DummyClassifier()).fit(X, y)
