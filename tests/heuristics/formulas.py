"""Random formulas."""

_LEAVES = ["p", "n", "p", "n", "P", "N", "0", "1", "2", "3", "0.1", "0.5"]
RATIONAL = [
    *(f"({{}} {sign} {{}})" for sign in "++--**//"),
    "(-{})",
    "({})**2",
    "abs({})",
    "min({}, {})",
    "max({}, {})",
    "({} if {} < {} else {})",
    "({} if {} == {} else {})",
]
ANY = [
    *RATIONAL,
    *(f"{name}({{}})" for name in ("log", "ln", "log10", "sqrt", "exp")),
    "({})**({})",
    "({} if {} >= {} or not {} != 1 else 2)",
]


def random_formula(rng, forms, depth=3):
    """A formula that depends on p, in brackets that keep it from reading as a name."""

    def part(depth):
        if not depth or rng.random() < 0.15:
            return rng.choice(_LEAVES)
        form = rng.choice(forms)
        return form.format(*(part(depth - 1) for _ in range(form.count("{}"))))

    while "p" not in (text := part(depth)).replace("exp", "") or len(text) > 400:
        pass
    return f"({text})"
