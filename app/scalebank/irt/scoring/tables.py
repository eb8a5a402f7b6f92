"""From a summed score to theta: the mean and SD of theta among all who get that score.

Thissen, Pommerich, Billeaud and Williams (1995).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scalebank.errors import Refusal
from scalebank.irt import lattice
from scalebank.irt.arrays import Floats, Indices
from scalebank.irt.curves import probabilities
from scalebank.irt.models import blocks
from scalebank.irt.parameters import Group, Parameters
from scalebank.irt.scoring.estimators import Grid, posterior_mean
from scalebank.irt.scoring.persons import check_known, prior_of
from scalebank.irt.summed import Sum, merged_codes


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoreTable:
    """A row for each sum of response codes that can occur. `share` is its probability under the prior."""

    scale: str
    items: tuple[str, ...]
    prior: Group
    scores: Indices
    theta: Floats
    se: Floats
    share: Floats
    merged_codes: dict[str, dict[int, int]]


def score_table(
    parameters: Parameters, items: Sequence[str] | None = None, *, prior: Group | None = None
) -> ScoreTable:
    """The table for persons who answered every one of `items`, which by default is all the parameters'."""
    if items is None:
        parameters.check_whole_form()
    names = tuple(dict.fromkeys(parameters.by_name if items is None else items))
    check_known(names, parameters.by_name, parameters.scale)
    form, population = [parameters.by_name[name] for name in names], prior_of(parameters, prior)
    total = Sum.of(form)
    for reach in (12, 24):
        standard, weights = lattice.normal(blocks(form), population.mean, population.sd, reach)
        grid = Grid(standard, population)
        likelihood = total.distribution(probabilities(form, grid.theta))
        possible = np.flatnonzero(likelihood.any(axis=1))
        with np.errstate(divide="ignore"):
            theta, se = posterior_mean(np.log(likelihood[possible]), grid)
        # The nodes are limited in number, and a posterior that falls between them comes out too narrow.
        if np.isfinite(theta).all() and se.min() > 0.7 * grid.step:
            return ScoreTable(
                scale=parameters.scale,
                items=names,
                prior=population,
                scores=possible + total.lowest,
                theta=theta,
                se=se,
                share=likelihood[possible] @ weights,
                merged_codes=merged_codes(form),
            )
    raise Refusal(
        "invalid_prior",
        f"A prior of mean {population.mean:g} and SD {population.sd:g} is too wide, or too far from "
        f"the items. Give a prior on the scale of '{parameters.scale}'.",
    )
