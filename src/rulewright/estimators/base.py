"""What all our classifiers share."""

from copy import copy
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from rulewright.errors import RulewrightError
from rulewright.kernels.records import Floats
from rulewright.learners.fit import Settings, check_sampled, fit_model, fit_surveyed
from rulewright.learners.notices import check_model, check_target
from rulewright.learners.start_from import fit_after, read_expert
from rulewright.rules.costs import leaves_out_a_class
from rulewright.rules.evaluate import accuracy
from rulewright.rules.importance import column_importances
from rulewright.rules.model import RuleModel
from rulewright.rules.monitor import Monitoring
from rulewright.rules.predict import indicator_names
from rulewright.rules.protected import with_protected, without_protected
from rulewright.tables.convert import TrainingSet, as_table
from rulewright.tables.labels import as_labels, as_weights
from rulewright.tables.partitions import frame_partitions, is_dask_frame
from rulewright.tables.survey import survey
from rulewright.tables.table import Labels, Table
from rulewright.tables.weights import read_weights


class RuleEstimator(ClassifierMixin, TransformerMixin, BaseEstimator):
    """A classifier whose `model_` is a `RuleModel`. A subclass names its learner and settings."""

    _learner: ClassVar[str]
    model_: RuleModel

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        start_from: Any = None,
        protected: Any = None,
        weights_as: str | None = None,
    ) -> Self:
        """Learn rules from a data frame or an array, with its columns as they come.

        With a Dask data frame the rows stay on its workers, and `y` and `sample_weight` are Dask
        series or names of its columns.

        `start_from` holds an expert's rules, which are kept exactly and stand before the learned
        ones: a `RuleModel`, rule text, or the path of a .rules or .json file.
        `protected` names columns that no rule may test, and whose groups `model_.groups` reports.

        `weights_as` is "counts" if a weight of 3 stands for three equal rows, and "ratios" if the
        weights' scale means nothing. By default whole weights are counts, and others ratios.
        """
        if is_dask_frame(X):
            refused = {"start_from": start_from, "protected": protected}
            return self._fit_partitions(X, y, sample_weight, weights_as, refused)
        table, labels = as_table(X), as_labels(y)
        weights = read_weights(as_weights(sample_weight, table.n_rows), weights_as)
        training = TrainingSet(table, labels, weights)
        expert = None if start_from is None else read_expert(start_from, training)
        if protected is not None:
            training = without_protected(training, protected, expert)
        check_target(labels)
        if expert is None:
            self.model_ = self._fit_model(*training)
        else:
            self.model_ = self._fit_after(expert, training)
        if protected is not None:
            self.model_ = with_protected(self.model_, protected)
        return self._fitted(training)

    def _fit_partitions(
        self, X: Any, y: Any, weights: Any, weights_as: str | None, refused: dict[str, Any]
    ) -> Self:
        names = [name for name, given in refused.items() if given is not None]
        if type(self)._fit_model is not RuleEstimator._fit_model:
            names.append(type(self).__name__)
        if names:
            raise RulewrightError(
                f"{names[0]} needs all the rows in one place, and X is a Dask data frame. Do "
                "without it, or fit on a sample, such as X.sample(frac=0.01).compute()."
            )
        check_sampled(self._learner, self._settings())
        surveyed = survey(frame_partitions(X, y, weights), weights_as)
        check_target(surveyed.labels)
        self.model_, sample = fit_surveyed(surveyed, self._learner, self._settings())
        return self._fitted(sample)

    def _fitted(self, training: TrainingSet) -> Self:
        table, labels, _ = training
        check_model(self.model_, training, vars(self))
        self.classes_ = labels.classes
        self.n_features_in_ = len(table.columns)
        if table.named:
            self.feature_names_in_ = np.array([column.name for column in table.columns], object)
        else:
            self.__dict__.pop("feature_names_in_", None)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row."""
        check_is_fitted(self, "model_")
        if is_dask_frame(X):
            return self.model_.predict(X)
        return self.model_.predict(X).astype(self.classes_.dtype, copy=False)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each row's smoothed probability of each class, in the order of `classes_`."""
        check_is_fitted(self, "model_")
        return self.model_.predict_proba(X)

    def rate(self, X: Any, label: Any = None) -> NDArray[np.float64]:
        """The share of a class to expect among rows like each of these, whatever the costs."""
        check_is_fitted(self, "model_")
        return self.model_.rate(X, label)

    def explain(self, X: Any, *, like_input: bool = False) -> Any:
        """Each row's prediction, with the rule that decided it. See `RuleModel.explain`."""
        check_is_fitted(self, "model_")
        return self.model_.explain(X, like_input=like_input)

    def evaluate(self, X: Any, y: Any = None, by: Any = None, **options: Any) -> Monitoring:
        """Each rule's training figures beside those of these rows. See `RuleModel.evaluate`."""
        check_is_fitted(self, "model_")
        return self.model_.evaluate(X, y, by, **options)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, for any labels that `fit` takes, such as the intervals of `pd.qcut`."""
        check_is_fitted(self, "model_")
        if is_dask_frame(X):
            return self.model_.evaluate(X, y, sample_weight=sample_weight).accuracy or 0.0
        return accuracy(self.model_, X, y, sample_weight)

    def transform(self, X: Any) -> Any:
        """1 where a rule's conditions hold and else 0, with a column for each rule."""
        check_is_fitted(self, "model_")
        return self.model_.transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """The names of the columns that `transform` gives: rule_1, rule_2, …."""
        check_is_fitted(self, "model_")
        return np.array(indicator_names(self.model_), object)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of what the rules gain on the training rows."""
        check_is_fitted(self, "model_")
        return column_importances(self.model_)

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments untouched, as scikit-learn asks."""
        for name, value in arguments.items():
            if name not in ("self", "__class__"):
                setattr(self, name, value)

    def _fit_model(self, table: Table, labels: Labels, weights: Floats | None) -> RuleModel:
        return fit_model(table, labels, weights, self._learner, self._settings())

    def _fit_after(self, expert: RuleModel, training: TrainingSet) -> RuleModel:
        def fit_rest(rest: TrainingSet, settings: Settings, _: object) -> RuleModel:
            helper = copy(self)
            helper._keep(dict(settings))
            model = helper._fit_model(*rest)
            self._keep({name: value for name, value in vars(helper).items() if name.endswith("_")})
            return model

        settings = self._settings()
        if expert.kind == "set" and settings.get("strategy") == "list":
            settings["strategy"] = "set"
        return fit_after(expert, self._learner, fit_rest, training, settings)

    def _settings(self) -> dict[str, Any]:
        kind: Any = type(self)
        return {name: getattr(self, name) for name in _parameter_names(kind)}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def fits_on_bins(estimator: object) -> bool:
    """Whether a fit is one run of a learner on bins. A tuned classifier's is a search."""
    if leaves_out_a_class(getattr(estimator, "class_weight", None)):
        return False  # Its rows are not binned, so they could not be predicted.
    return getattr(type(estimator), "_fit_model", None) is RuleEstimator._fit_model


def learner_of(kind: type[RuleEstimator]) -> str:
    """The name of an estimator's learner in the catalogue."""
    return kind._learner


@cache  # `get_params` reads the signature anew each time, which takes a tenth of a small fit.
def _parameter_names(kind: Any) -> list[str]:
    return list(kind._get_param_names())
