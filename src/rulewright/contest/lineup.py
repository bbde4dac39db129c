"""Who takes part, and the parts that they play in filter/toolbox against wrapper."""

from dataclasses import replace
from typing import NamedTuple

from rulewright.contest.contestants import Contestant, named_apart
from rulewright.errors import RulewrightError


class Duel(NamedTuple):
    """The two sides in section 4.2 of Freitas's paper."""

    wrapper: str
    filter_toolbox: str


class Lineup(NamedTuple):
    contestants: list[Contestant]
    duel: Duel | None = None


def line_up(contestants: list[Contestant], controls: bool) -> Lineup:
    """Exactly one wrapper and one filter with a toolbox, with or without controls, are a duel."""
    wrappers = [contestant for contestant in contestants if contestant.wraps]
    filters = [contestant for contestant in contestants if contestant.is_filter_toolbox]
    if len(wrappers) == len(filters) == 1:
        extra = _controls(wrappers[0], filters[0])
        others = [other for other in contestants if other not in (*wrappers, *filters)]
        if {other.name for other in others} <= {control.name for control in extra}:
            return _duel(wrappers[0], filters[0], others, extra, controls)
    if controls:
        raise RulewrightError(
            "The controls belong to a contest of one wrapper against one filter with the toolbox. "
            "Give just those two, such as forward+tree and relieff+toolbox."
        )
    return Lineup(contestants)


def _duel(
    wrapper: Contestant,
    filtered: Contestant,
    others: list[Contestant],
    controls: list[Contestant],
    all_controls: bool,
) -> Lineup:
    named = {other.name: other for other in others}
    chosen = [
        _target_first(named.get(control.name, control), wrapper)
        for control in controls
        if all_controls or control.name in named
    ]
    contestants = named_apart([wrapper, _target_first(filtered, wrapper), *chosen])
    return Lineup(contestants, Duel(contestants[0].name, contestants[1].name))


def _controls(wrapper: Contestant, filtered: Contestant) -> list[Contestant]:
    """They tell the effect of the selector from that of the choice of learner."""
    target = wrapper.learners[0].name
    return [
        Contestant(target, wrapper.learners),
        replace(filtered, name=f"{filtered.selector_name}+{target}", learners=wrapper.learners),
        Contestant("toolbox", filtered.learners),
    ]


def _target_first(contestant: Contestant, wrapper: Contestant) -> Contestant:
    """The paper's toolbox includes the wrapper's learner. Its first run then measures E_F."""
    if len(contestant.learners) == 1:
        return contestant
    target = wrapper.learners[0]
    rest = [learner for learner in contestant.learners if learner.name != target.name]
    return replace(contestant, learners=(target, *rest))
