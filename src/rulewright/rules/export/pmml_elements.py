"""The XML elements from which a PMML document is built."""

import re
from collections.abc import Sequence
from datetime import datetime
from xml.etree.ElementTree import Element

from rulewright.errors import RulewrightError
from rulewright.rules.rule import Label
from rulewright.tables.columns import category_text

_OPERATORS = {
    "<=": "lessOrEqual",
    "<": "lessThan",
    ">": "greaterThan",
    ">=": "greaterOrEqual",
    "=": "equal",
    "!=": "notEqual",
    "is missing": "isMissing",
    "is not missing": "isNotMissing",
}
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def tag(name: str, /, *children: Element, **attributes: object) -> Element:
    element = Element(name, {key: str(value) for key, value in attributes.items()})
    for text in element.attrib.values():
        if _NOT_XML.search(text):
            raise RulewrightError(
                f"XML cannot hold the control character in {text!r}. Change the text in the rules "
                "and in the data, or choose another format."
            )
    element.extend(children)
    return element


def spelt(value: Label) -> str:
    if isinstance(value, bool):
        return category_text(value)
    return value.isoformat() if isinstance(value, datetime) else str(value)


def schema(inputs: Sequence[str], target: str | None = None) -> Element:
    targets = [] if target is None else [tag("MiningField", name=target, usageType="target")]
    return tag("MiningSchema", *(tag("MiningField", name=name) for name in inputs), *targets)


def simple(field: str, op: str, value: Label | None = None) -> Element:
    operand = {} if value is None else {"value": spelt(value)}
    return tag("SimplePredicate", field=field, operator=_OPERATORS[op], **operand)


def joined(operator: str, predicates: Sequence[Element]) -> Element:
    if len(predicates) > 1:
        return tag("CompoundPredicate", *predicates, booleanOperator=operator)
    return predicates[0] if predicates else tag("True" if operator == "and" else "False")


def derived(name: str, expression: Element, data_type: str = "double") -> Element:
    optype = "continuous" if data_type == "double" else "categorical"
    return tag("DerivedField", expression, name=name, optype=optype, dataType=data_type)


def apply(function: str, *arguments: Element) -> Element:
    return tag("Apply", *arguments, function=function)


def reference(field: str) -> Element:
    return tag("FieldRef", field=field)


def constant(text: str) -> Element:
    element = tag("Constant", dataType="string")
    element.text = text
    return element


def replaced(text: Element, pattern: str, replacement: str) -> Element:
    return apply("replace", text, constant(pattern), constant(replacement))
