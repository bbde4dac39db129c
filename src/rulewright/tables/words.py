"""The usual spellings of missing, true and false, in lower case."""

from unicodedata import normalize

# No one names a category with these.
MISSING_WORDS = frozenset(
    {"", "?", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "<null>"}
    | {"(null)", "\\n", "#null!", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "na"}
)
# These mean missing among numbers, dates and booleans, but may be categories among words.
GAP_WORDS = frozenset(
    {"-", "--", "---", "–", "—", ".", "none", "nil", "missing", "n.a", "n/d", "(blank)"}
)
# A last row that starts with one of these adds up the others.
TOTAL_WORDS = frozenset({"total", "totals", "grand total", "sum", "summe", "gesamt", "totaal"})

TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "wahr", "vrai", "verdadero", "ja", "oui"), True),
    **dict.fromkeys(("false", "f", "no", "n", "falsch", "faux", "falso", "nein", "non"), False),
}


def fold(text: str) -> str:
    """What is left of a label without its case and spacing."""
    return " ".join(normalize("NFKC", text).lower().split())


def truth_of(text: str) -> bool | None:
    """The truth of a word where one is expected, so that 1 and 0 count too."""
    folded = fold(text)
    return {"1": True, "0": False, "1.0": True, "0.0": False}.get(folded, TRUTH.get(folded))
