"""What the data say in a rule's favour, and what a condition must earn, both by way of bits."""

from math import log2

from rulewright.learners.simplifying import training_cost
from rulewright.learners.task import Task, Theory


def bits_of_evidence(p: float, n: float, P: float, N: float) -> float:
    """The bits saved by coding the covered labels with the rule's precision, and not the prior."""
    scale = (P + N) / (p + n)
    return (p * log2(p * scale / P) if p else 0.0) + (n * log2(n * scale / N) if n else 0.0)


def price_of_condition(task: Task, theory: Theory) -> float:
    """The errors that a condition must save: the bits that name it, over those that an error takes.

    Where labels are noisy, an error takes few bits, and so the price is high.
    """
    counts = task.counts(task.rows) * task.stakes.class_weights
    # Each condition is taken to hide half an error, as the training error is optimistic.
    error = min(0.49, (training_cost(task, theory, 0.5) + 1) / counts.sum())
    wrong_classes = max(1, int((counts > 0).sum()) - 1)
    return 0.55 * task.bits_per_condition() / log2((1 - error) / error * wrong_classes)
