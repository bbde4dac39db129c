"""Weka's JRip and PART, in this process through JPype."""

import re
from functools import cache

from benchmarks.entrants import Fit
from benchmarks.timing import timed

WARM_UP = 3.0  # Seconds of fits that Java's compiler gets before any is timed.


def _java(jar, name):
    import jpype

    if not jpype.isJVMStarted():
        jpype.startJVM("-XX:+UseSerialGC", classpath=[str(jar)], convertStrings=True)
    return jpype.JClass(name)


@cache
def _read(jar, path):
    data = _java(jar, "weka.core.Instances")(_java(jar, "java.io.FileReader")(str(path)))
    data.setClassIndex(data.numAttributes() - 1)
    return data


def weka(jar, name, fold):
    data = _read(jar, fold.path)
    train = _java(jar, "weka.core.Instances")(data, len(fold.train))
    for row in fold.train.tolist():
        train.add(data.instance(row))
    learner = _java(jar, f"weka.classifiers.rules.{name}")

    def fit():
        model = learner()
        model.buildClassifier(train)
        return model

    model, seconds = timed(fit)
    labels = data.classAttribute()
    predicted = [
        labels.value(int(model.classifyInstance(data.instance(row)))).strip()
        for row in fold.test.tolist()
    ]
    lengths = [n for n in _rule_lengths(name, model.toString()) if n]
    return Fit(predicted, len(lengths), sum(lengths), seconds)


def _rule_lengths(name, text):
    if name == "JRip":
        bodies = [line.partition(" => ")[0] for line in text.splitlines() if " => " in line]
        return [body.count(") and (") + 1 for body in bodies if body.strip()]
    # PART prints a rule as a paragraph, one condition to a line; the default starts with a colon.
    rules = [part.strip() for part in text.split("\n\n") if re.search(r": .*\(.*\)\s*$", part)]
    return [rule.count("\n") + 1 for rule in rules if not rule.startswith(":")]
