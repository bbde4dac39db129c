import pytest

from rulewright import RulewrightError, parse_rules
from rulewright.views.model.rule_layout import laid_out
from tests.rules.strategies import EXTREME, KINDS, random_model

CODES = ", ".join(f'"code, {number}"' for number in range(200))
LONG_SET = str(parse_rules(f"IF zip in {{{CODES}}} AND age > 3 THEN bad\nELSE good"))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(4))
def test_wrapped_rules_read_back(kind, seed):
    text = str(random_model(seed, kind, texts=EXTREME, n_rules=6))
    assert laid_out(text, 40) != text
    assert str(parse_rules(laid_out(text, 40))) == str(parse_rules(text))


def test_no_line_passes_the_width():
    body = " AND ".join(f"column_{number} > {number}" for number in range(12))
    text = str(parse_rules(f"R1: IF {body} THEN bad [9 rows | bad: 8, good: 1]\nELSE good"))
    assert max(map(len, laid_out(text, 60).splitlines()[1:])) <= 60
    assert str(parse_rules(laid_out(text, 60))) == text == laid_out(text, 400)


def test_a_long_set_is_shortened_on_a_terminal_alone():
    assert laid_out(LONG_SET, None) == LONG_SET
    short = laid_out(LONG_SET, 200)
    assert '"code, 7", ... 192 more} AND age > 3' in short
    with pytest.raises(RulewrightError):
        parse_rules(short)
