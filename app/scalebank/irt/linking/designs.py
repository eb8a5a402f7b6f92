"""Links that need no common items: through the same persons, or through equivalent groups.

Both equate one population's latent moments: A = sd_t / sd_s and B = mean_t - A mean_s.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scalebank.errors import Refusal
from scalebank.irt.arrays import Flags, Floats, Indices
from scalebank.irt.frames import responses_to
from scalebank.irt.linking.latent import latent_moments, pooled_moments
from scalebank.irt.linking.methods import fit
from scalebank.irt.linking.options import LinkOptions, Method
from scalebank.irt.linking.pairs import Pairs, common_slope
from scalebank.irt.linking.result import Design, Link
from scalebank.irt.parameters import Group, Parameters
from scalebank.irt.responses import Responses
from scalebank.irt.transformation import Transformation
from scalebank.irt.uncertainty import Uncertainty

FEWEST_PERSONS = 30
_TEST_CURVE = LinkOptions(method=Method.STOCKING_LORD, grid_scale="source")


class _Side(NamedTuple):
    parameters: Parameters
    group: Group
    error: Uncertainty  # that the scale itself passes to the group's (mean, SD)
    influence: Floats  # each person's part in their error


def link_groups(
    *, source: Parameters, target: Parameters, source_responses: object, target_responses: object
) -> Link:
    """The link under which two randomly equivalent groups have the same mean and SD."""
    responses = responses_to(source, source_responses), responses_to(target, target_responses)
    rows = [np.flatnonzero(_has_positive_weight(each)) for each in responses]
    _check_size(min(map(len, rows)), "persons in each group", source, target)
    ours, theirs = map(_side, (source, target), responses, rows, strict=True)
    apart = np.pad(ours.influence, [(0, 0), (0, 2)]), np.pad(theirs.influence, [(0, 0), (2, 0)])
    return _link("equivalent_groups", ours, theirs, np.vstack(apart))


def link_persons(
    *, source: Parameters, target: Parameters, source_responses: object, target_responses: object
) -> Link:
    """The link under which the persons in both sets of responses have the same mean and SD on both.

    They are matched by identifier, and a person with weight 0 on either side is left out of both. Who was
    sampled affects both sides alike, so mostly cancels.
    """
    responses = responses_to(source, source_responses), responses_to(target, target_responses)
    rows = _common_rows(*responses)
    _check_size(len(rows[0]), "persons with the same identifier on both sides", source, target)
    ours, theirs = map(_side, (source, target), responses, rows, strict=True)
    if (correlation := np.corrcoef(ours.influence[:, 0], theirs.influence[:, 0])[0, 1]) < 0.2:
        raise Refusal(
            "persons_unrelated",
            f"The persons' scores on '{source.scale}' and '{target.scale}' correlate {correlation:.2f}. "
            "Check that the identifiers name the same persons, and that both measure one construct.",
        )
    return _link("common_persons", ours, theirs, np.hstack([ours.influence, theirs.influence]))


def _common_rows(ours: Responses, theirs: Responses) -> tuple[Indices, Indices]:
    """The rows of the persons in both. Without identifiers, two sets of one length match row by row."""
    if (ours.persons is None or theirs.persons is None) and (
        ours.persons is not theirs.persons or len(ours) != len(theirs)
    ):
        raise Refusal("persons_not_identified", "Common persons need a person column on both sides.")
    rows = [{side.person(row): row for row in range(len(side))} for side in (ours, theirs)]
    if len(rows[0]) < len(ours) or len(rows[1]) < len(theirs):
        raise Refusal("duplicate_person", "A person has two rows on one side. Keep one row each.")
    shared = sorted(rows[0].keys() & rows[1].keys())
    our_rows, their_rows = (np.array([side[person] for person in shared], np.intp) for side in rows)
    is_included = _has_positive_weight(ours)[our_rows] & _has_positive_weight(theirs)[their_rows]
    return our_rows[is_included], their_rows[is_included]


def _has_positive_weight(responses: Responses) -> Flags:
    """A calibration leaves out the other rows, so their codes may have no category."""
    return np.ones(len(responses), bool) if responses.weights is None else responses.weights > 0


def _check_size(count: int, what: str, source: Parameters, target: Parameters) -> None:
    if count < FEWEST_PERSONS:
        raise Refusal(
            "too_few_persons",
            f"Linking '{source.scale}' to '{target.scale}' needs at least {FEWEST_PERSONS} {what}; "
            f"there are {count}.",
        )


def _side(parameters: Parameters, responses: Responses, rows: Indices) -> _Side:
    """The sample on which the items were calibrated has the calibration's own moments, with their error.

    Any other sample's moments move with the error of the test characteristic curve.
    """
    moments = latent_moments(parameters, responses, rows)
    found, (own, own_error) = moments.group, pooled_moments(parameters, range(len(parameters.groups)))
    gap = math.hypot(found.mean - own.mean, found.sd - own.sd) / own.sd
    if gap < min(0.01, 0.3 / math.sqrt(own.persons)):  # far nearer than another sample is likely to be
        if math.isclose(count := np.count_nonzero(moments.weights), own.persons, rel_tol=0.02):
            return _Side(parameters, own, own_error, moments.influence)
        if own.persons > count and math.isclose(found.persons, own.persons, rel_tol=0.02):  # frequencies
            roots = np.sqrt(np.where(moments.weights, moments.weights, 1))
            return _Side(parameters, own, own_error, moments.influence / roots[:, None])
    answered = [name for name in responses.items if name in parameters.by_name]
    items = [(parameters.by_name[name], parameters.spans[name]) for name in answered]
    groups = (found,) * len(parameters.groups)
    among_them = replace(parameters, groups=groups)
    pairs = Pairs.of(among_them, among_them, list(zip(items, items, strict=True)))
    by_A, by_B = fit(pairs, np.ones(len(items), bool), _TEST_CURVE).jacobian[:, len(pairs.layout) :]
    return _Side(parameters, found, pairs.target.carry(found.sd * np.array([by_B, by_A])), moments.influence)


def _link(design: Design, our_side: _Side, their_side: _Side, influence: Floats) -> Link:
    """`influence` (persons, 4) is on the source's mean and SD, then the target's."""
    (source, ours, our_error, _), (target, theirs, their_error, _) = our_side, their_side
    slopes = common_slope(source.items), common_slope(target.items)
    if slopes[0] and slopes[1]:
        A, by_A = slopes[0] / slopes[1], np.zeros(4)
    else:
        A = theirs.sd / ours.sd
        by_A = np.array([0, -A, 0, 1]) / ours.sd
    jacobian = np.array([by_A, np.array([-A, 0, 1, 0]) - ours.mean * by_A])
    by_person = influence @ jacobian.T
    uncertainty = Uncertainty.from_covariance(by_person.T @ by_person)
    uncertainty += Uncertainty.stack([our_error, their_error]).through(jacobian)
    B = theirs.mean - A * ours.mean
    transformation = Transformation(
        source=source.scale, target=target.scale, A=A, B=B, uncertainty=uncertainty
    )
    return Link(design, source, target, transformation)
