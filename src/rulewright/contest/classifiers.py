"""Two small classifiers that the built-in contestants need and scikit-learn lacks."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import BernoulliNB, GaussianNB


class MixedNaiveBayes(ClassifierMixin, BaseEstimator):
    """Counts for columns that take two values, such as encoded categories; normals for the rest."""

    def __init__(self, alpha: float = 1.0, var_smoothing: float = 1e-3) -> None:
        self.alpha = alpha
        self.var_smoothing = var_smoothing

    def fit(self, X: NDArray[Any], y: NDArray[Any]) -> Self:
        low, high = X.min(axis=0), X.max(axis=0)
        self.two_valued_ = ((low == X) | (high == X)).all(axis=0)
        self.middle_ = ((low + high) / 2)[self.two_valued_]
        self.classes_, self.counts_ = np.unique(y, return_counts=True)
        models = BernoulliNB(alpha=self.alpha), GaussianNB(var_smoothing=self.var_smoothing)
        self.parts_ = [
            model.fit(part, y) if part.shape[1] else None
            for model, part in zip(models, self._parts(X), strict=True)
        ]
        return self

    def predict_proba(self, X: NDArray[Any]) -> Any:
        prior = np.log(self.counts_ / self.counts_.sum())
        evidence = (
            model.predict_joint_log_proba(part) - prior
            for model, part in zip(self.parts_, self._parts(X), strict=True)
            if model is not None
        )
        return softmax(prior + sum(evidence), axis=1)

    def predict(self, X: NDArray[Any]) -> Any:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _parts(self, X: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        return X[:, self.two_valued_] > self.middle_, X[:, ~self.two_valued_]


class CheapestClass(ClassifierMixin, BaseEstimator):
    """Predicts the class of least expected cost, by a fitted classifier's probabilities."""

    def __init__(self, fitted: Any, costs: NDArray[np.float64]) -> None:
        self.fitted = fitted
        self.costs = costs

    @property
    def classes_(self) -> Any:
        return self.fitted.classes_

    def predict_proba(self, X: Any) -> Any:
        return self.fitted.predict_proba(X)

    def predict(self, X: Any) -> Any:
        return self.classes_[(self.predict_proba(X) @ self.costs).argmin(axis=1)]
