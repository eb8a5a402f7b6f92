"""A theta and its standard error for each response pattern."""

import math
from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from scalebank.errors import Refusal, listing
from scalebank.irt.arrays import Floats, Indices, Progress
from scalebank.irt.columns import check_named
from scalebank.irt.frames import as_responses
from scalebank.irt.parameters import Group, Parameters
from scalebank.irt.patterns import Patterns
from scalebank.irt.responses import Responses
from scalebank.irt.scoring.batch import Batch, NoScore, answered_items
from scalebank.irt.scoring.estimators import ScoringMethod

_MAX_CANDIDATES = 1_000
_WIDEST_PRIOR = 100  # in the population's SDs; the finest nodes are then 0.04 of those apart


@dataclass(frozen=True, eq=False, kw_only=True)
class Scores:
    """`theta` and `se` are NaN in the rows that `unscored` lists. `prior` is `None` for ML and WLE."""

    method: ScoringMethod
    scale: str
    prior: Group | None
    theta: Floats
    se: Floats
    answered: Indices
    unscored: dict[int, NoScore]
    names: Sequence[str] | None

    @cached_property
    def persons(self) -> Sequence[str]:
        return [str(row + 1) for row in range(len(self.theta))] if self.names is None else self.names

    @cached_property
    def reasons(self) -> list[NoScore | None]:
        return [self.unscored.get(row) for row in range(len(self.theta))]


def score(
    responses: object,
    parameters: Parameters,
    *,
    items: Sequence[str] | None = None,
    method: str = "eap",
    prior: Group | None = None,
    ignore: Collection[str] = (),
    progress: Progress | None = None,
) -> Scores:
    """Score by `eap`, `map`, `ml` or `wle`, on the parameters' scale and taking them as known.

    `responses` is `Responses`, a frame, or an array whose columns `items` names. An answer to an item that
    has no parameters is refused, unless `ignore` lists the item or the calibration set it aside. The normal
    `prior` of EAP and MAP is by default `parameters.prior`.
    """
    estimator = ScoringMethod(method)
    bayesian = estimator in (ScoringMethod.EAP, ScoringMethod.MAP)
    population = prior_of(parameters, prior if bayesian else None)
    left_out = {*ignore, *(entry.item for entry in parameters.set_aside)}
    data, names = answers_to(responses, items, parameters.by_name, parameters.scale, left_out)
    known = tuple([parameters.by_name[name] for name in names])
    batch = Batch(data, known, Patterns.of(data, known), estimator, population)
    theta, se = batch.estimates(progress)
    none = ~np.isfinite(theta)
    unscored = {row: batch.why_not(row) for row in none.nonzero()[0].tolist()}
    theta[none] = se[none] = np.nan
    return Scores(
        method=estimator,
        scale=parameters.scale,
        prior=population if bayesian else None,
        theta=theta,
        se=se,
        answered=batch.patterns.answered,
        unscored=unscored,
        names=data.persons,
    )


def answers_to(
    responses: object,
    items: Sequence[str] | None,
    known: Collection[str],
    scale: str,
    ignore: Collection[str],
) -> tuple[Responses, list[str]]:
    """The responses, and the items that somebody answered, all of which must be `known`."""
    if items is None and not isinstance(responses, Responses) and not hasattr(responses, "columns"):
        raise Refusal("invalid_responses", "Name the array's columns with `items`: they are matched by name.")
    data = as_responses(responses, items, known=known, ignore=ignore)
    if items is None and data is not responses:
        check_named(data.items)
    names = [name for name in answered_items(data) if name not in ignore]
    check_known(names, known, scale)
    return data, names


def prior_of(parameters: Parameters, prior: Group | None) -> Group:
    chosen = prior or parameters.prior
    if not (math.isfinite(chosen.mean) and 0 < chosen.sd < math.inf):
        raise Refusal(
            "invalid_prior", f"The prior has mean {chosen.mean} and SD {chosen.sd}. Give an SD above 0."
        )
    if max(chosen.sd, abs(chosen.mean - parameters.prior.mean)) > _WIDEST_PRIOR * parameters.prior.sd:
        raise Refusal(
            "invalid_prior",
            f"A prior of mean {chosen.mean:g} and SD {chosen.sd:g} is too wide, or too far from the "
            f"population of '{parameters.scale}'. Give one on that scale. To use none, score by wle or ml.",
        )
    return chosen


def check_known(names: Sequence[str], known: Collection[str], scale: str) -> None:
    """Refuse the names that have no parameters, and say which ones they resemble."""
    if absent := [name for name in names if name not in known]:
        near = _find_similar_names(absent[:3], known)
        question = f" Did you mean {listing(near)}?" if near else ""
        raise Refusal(
            "unknown_item",
            f"'{scale}' has no parameters for {listing(absent)}.{question} Rename it, or leave it out.",
        )


def _find_similar_names(names: Sequence[str], known: Collection[str]) -> list[str]:
    """Return the closest match in `known` for each of `names` that has one, ignoring case."""
    known_by_folded = {name.casefold(): name for name in known}
    candidates, matches = sorted(known_by_folded), []
    for name in map(str.casefold, names):
        # difflib is slow, so in a large bank it compares only the neighbors in sort order.
        start = min(bisect_left(candidates, name) - _MAX_CANDIDATES // 2, len(candidates) - _MAX_CANDIDATES)
        neighbors = candidates[max(0, start) :][:_MAX_CANDIDATES]
        matches += [known_by_folded[match] for match in get_close_matches(name, neighbors, 1, 0.8)]
    return matches
