"""Tuning scikit-learn models on its bundled data. No optimum is known, so regret is the held-out loss."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn import datasets
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeClassifier

from benchmarks.harness.tasks.parameters import Categories, Parameter, Range
from benchmarks.harness.tasks.task import Row, Task


def svr(seed: int) -> Task:
    parameters: dict[str, Parameter] = {
        "C": Range(1e-1, 1e4, log=True),
        "gamma": Range(1e-4, 1.0, log=True),
        "epsilon": Range(1e-1, 1e2, log=True),
        "degree": Range(1, 4, integer=True),
        "kernel": Categories(("rbf", "poly", "sigmoid")),
    }
    model = partial(SVR, max_iter=20_000)
    return _task("SVR", model, parameters, datasets.load_diabetes, "neg_root_mean_squared_error", seed)


def tree(seed: int) -> Task:
    parameters: dict[str, Parameter] = {
        "max_depth": Range(2, 20, integer=True),
        "min_samples_leaf": Range(1, 64, log=True, integer=True),
        "max_features": Range(0.05, 1.0),
        "ccp_alpha": Range(1e-5, 1e-1, log=True),
        "criterion": Categories(("gini", "entropy")),
        "splitter": Categories(("best", "random")),
    }
    model = partial(DecisionTreeClassifier, random_state=seed)
    return _task("Tree", model, parameters, datasets.load_digits, "neg_brier_score", seed)


def mlp(seed: int) -> Task:
    parameters: dict[str, Parameter] = {
        "learning_rate_init": Range(1e-4, 1.0, log=True),
        "alpha": Range(1e-6, 10.0, log=True),
        "hidden_layer_sizes": Range(4, 128, log=True, integer=True),
        "batch_size": Range(32, 256, log=True, integer=True),
        "activation": Categories(("relu", "tanh", "logistic")),
    }
    model = partial(MLPClassifier, max_iter=5, random_state=seed)
    return _task("MLP", model, parameters, datasets.load_digits, "neg_log_loss", seed)


def boosting(seed: int) -> Task:
    parameters: dict[str, Parameter] = {
        "learning_rate": Range(1e-2, 1.0, log=True),
        "n_estimators": Range(5, 50, integer=True),
        "max_depth": Range(1, 6, integer=True),
        "min_samples_leaf": Range(1, 64, log=True, integer=True),
        "subsample": Range(0.3, 1.0),
        "loss": Categories(("log_loss", "exponential")),
    }
    model = partial(GradientBoostingClassifier, max_features="sqrt", random_state=seed)
    return _task("Boosting", model, parameters, datasets.load_breast_cancer, "neg_log_loss", seed)


def _task(
    name: str,
    model: Callable[..., Any],
    parameters: dict[str, Parameter],
    load: Callable[..., Any],
    scoring: str,
    seed: int,
) -> Task:
    X, y = load(return_X_y=True)
    X_train, X_held, y_train, y_held = train_test_split(scale(X), y, test_size=0.4, random_state=seed)

    def loss(row: Row) -> list[float]:
        # Iterations are limited on purpose, to keep an evaluation short.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted = model(**dict(zip(parameters, row, strict=True))).fit(X_train, y_train)
        return [-get_scorer(scoring)(fitted, X_held, y_held)]

    return Task(name, parameters, loss, optimum=0.0)
