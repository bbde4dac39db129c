"""Reading a file of labelled rows to judge a model on."""

from rulewright.files import PathLike
from rulewright.rules.inputs import pointing_to_lines
from rulewright.rules.labels import plain_labels
from rulewright.rules.model import RuleModel, used_columns
from rulewright.tables.options import ReadOptions
from rulewright.tables.training import Labelled, read_labelled


def read_for_model(
    model: RuleModel,
    source: PathLike,
    *,
    target: str | None = None,
    weight: str | None = None,
    options: ReadOptions,
) -> Labelled:
    """The target is the model's. If the model never had a name for it, it is the last column."""
    with pointing_to_lines(model):
        return read_labelled(
            source,
            used_columns(model),
            target or model.target,
            plain_labels(model.classes),
            weight=weight,
            options=options.remembering(model.origin),
            or_last=target is None and model.target == RuleModel.target,
        )
