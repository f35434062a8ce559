"""Batch rules: how a round's sites fill the places left, given the pending points."""

import functools
from collections.abc import Callable

from bostrat.engine.acquisitions import acquire
from bostrat.engine.plan import Plan
from bostrat.engine.regions import Site
from bostrat.engine.search.maximise import Score
from bostrat.strategy import parts


@functools.singledispatch
def fill(part: parts.Part, plan: Plan, sites: list[Site]) -> None:
    """Make one round of picks."""
    raise NotImplementedError(part.name)


def one_by_one(plan: Plan, sites: list[Site], score_at: Callable[[Site], Score]) -> None:
    """A pick per box, each aware of those before it. Sites take turns from one ask to the next."""
    places = [(site, box) for site in sites for box in site.boxes]
    for turn in range(min(len(places), plan.remaining)):
        site, box = places[(len(plan.job.trials) + turn) % len(places)]
        site.search(plan, score_at(site), box)


def site_in_turn(plan: Plan, sites: list[Site]) -> Site:
    """For a rule that fills a whole round from one site."""
    return sites[len(plan.job.trials) % len(sites)]


@fill.register
def believer(part: parts.Believer, plan: Plan, sites: list[Site]) -> None:
    """Pending points count as measured exactly at their predicted values; with a bound, this is GP-BUCB."""
    one_by_one(plan, sites, lambda site: acquire(site.surrogate.believing(plan, plan.pending), plan))


@fill.register
def liar(part: parts.Liar, plan: Plan, sites: list[Site]) -> None:
    def score_at(site: Site) -> Score:
        values = site.surrogate.values
        ranked = values[site.surrogate.utility(values)[:, 0].argsort(), 0]
        lie = {"worst": ranked[0], "mean": ranked.mean(), "best": ranked[-1]}[part.lie]
        return acquire(site.surrogate.believing(plan, plan.pending, lie), plan)

    one_by_one(plan, sites, score_at)


@fill.register
def independent(part: parts.Independent, plan: Plan, sites: list[Site]) -> None:
    """One acquisition, maximised in every box at once."""
    for site in sites:
        if plan.remaining:
            site.search(plan, acquire(site.surrogate.believing(plan, plan.pending), plan), site.box)
