"""Item parameters on a named scale, with their populations and their error."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scalebank.errors import Refusal, listing, repeated
from scalebank.irt.arrays import Floats, Indices
from scalebank.irt.items import Item
from scalebank.irt.uncertainty import Uncertainty

_USUAL_SLOPES = (0.25, 10.0)
_USUAL_CENTRE = 2.0  # banks of symptoms, such as those of PROMIS, are centred up to here
_SPREAD_OF_ITEMS = 1.5


@dataclass(frozen=True, slots=True)
class Group:
    """A normal population. `persons` is its sample's size, which weights it when groups are pooled."""

    group: str = "all"
    mean: float = 0.0
    sd: float = 1.0
    persons: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.group, str):
            raise Refusal("invalid_population", 'A group\'s name comes first: Group("all", mean, sd).')


@dataclass(frozen=True, slots=True)
class SetAside:
    """An item that the responses say nothing about. It has no parameters, and is no anchor."""

    item: str
    code: str
    reason: str


def assumed_population(items: Sequence[Item], owner: str) -> Group:
    """N(0, 1), unless the items show that their scale has another origin or unit.

    The information of a threshold lies around its b, and its integral is |a|. The centre has half the
    information on each side. The fewer the items, the further it may lie from 0 by chance.
    """
    if not items:
        return Group()
    places = np.array([b for item in items for b in item.b])
    slopes = np.array([abs(item.a) for item in items for _ in item.b])
    order = places.argsort()
    below = slopes[order].cumsum() - slopes[order] / 2
    centre = float(np.interp(slopes.sum() / 2, below, places[order]))
    slope, (flattest, steepest) = float(np.median(slopes)), _USUAL_SLOPES
    if (
        abs(centre) > _USUAL_CENTRE + _SPREAD_OF_ITEMS / math.sqrt(len(items))
        or not flattest <= slope <= steepest
    ):
        raise Refusal(
            "population_needed",
            f"The items of '{owner}' are centred on {centre:.3g}, with slopes near {slope:.2g}, so its "
            "population cannot be taken for N(0, 1). Give its mean and SD, such as 50 and 10 for T scores: "
            "`population_mean` and `population_sd` for a file, or groups= in Python.",
        )
    return Group()


def pooled(groups: Sequence[Group]) -> Group:
    """The mean and SD of the groups' mixture."""
    if len(groups) == 1:
        return Group("all", groups[0].mean, groups[0].sd, groups[0].persons)
    persons = sum(group.persons for group in groups)
    mean = sum(group.persons / persons * group.mean for group in groups)
    variance = sum(group.persons / persons * (group.sd**2 + (group.mean - mean) ** 2) for group in groups)
    return Group("all", float(mean), math.sqrt(variance), persons)


@dataclass(frozen=True, eq=False, kw_only=True)
class Parameters:
    """`uncertainty` has a row for each of `values`: every item's values, then each group's mean and SD.

    `groups` are the persons that the items were calibrated on. `reference` is the population that defines
    the scale, where that is another: after a link, or a run with fixed items.
    """

    scale: str
    items: tuple[Item, ...]
    groups: tuple[Group, ...]
    uncertainty: Uncertainty
    reference: Group | None = None
    set_aside: tuple[SetAside, ...] = ()

    def __post_init__(self) -> None:
        if len(self.by_name) < len(self.items):
            twice = repeated(item.item for item in self.items)
            raise Refusal(
                "duplicate_item", f"'{self.scale}' lists {listing(twice)} twice. Keep one row each."
            )

    @staticmethod
    def of(
        items: Iterable[Item],
        *,
        scale: str,
        groups: Sequence[Group] = (),
        covariance: Floats | None = None,
        exact: bool = False,
    ) -> Parameters:
        """Parameters from elsewhere. Without `covariance` or `exact`, their error is unknown.

        `covariance` is in the order of `labels`. It may leave out the groups' rows, which are then exact.
        Without `groups` the population is N(0, 1), which is refused if the items lie far from it.
        """
        listed = tuple(items)
        groups = groups or [assumed_population(listed, scale)]
        if odd := [
            g.group for g in groups if not (math.isfinite(g.mean + g.sd) and min(g.sd, g.persons) > 0)
        ]:
            message = f"Give group {listing(odd)} of '{scale}' a finite mean, and an SD and a size above 0."
            raise Refusal("invalid_population", message)
        size = sum(len(item.values) for item in listed) + 2 * len(groups)
        if covariance is None:
            reason = f"'{scale}' has no covariance matrix and was not declared exact."
            uncertainty = (
                Uncertainty(size) if exact else Uncertainty.unknown(size, f"no_covariance:{scale}", reason)
            )
        elif exact:
            raise Refusal("invalid_covariance", f"Give '{scale}' a covariance or declare it exact, not both.")
        elif covariance.shape in ((size, size), (size - 2 * len(groups),) * 2):
            # Equal matrices do not make two calibrations one source of error; equal estimates do.
            sample = hashlib.sha256(np.array([v for item in listed for v in item.values]).data).hexdigest()
            padded = np.pad(covariance, (0, size - len(covariance)))
            uncertainty = Uncertainty.from_covariance(padded, samples=[sample])
        else:
            raise Refusal(
                "invalid_covariance", f"The covariance of '{scale}' needs a row for each parameter."
            )
        return Parameters(scale=scale, items=listed, groups=tuple(groups), uncertainty=uncertainty)

    @cached_property
    def by_name(self) -> Mapping[str, Item]:
        return {item.item: item for item in self.items}

    @cached_property
    def spans(self) -> Mapping[str, range]:
        """Each item's rows of `values`."""
        spans, start = {}, 0
        for item in self.items:
            spans[item.item] = range(start, start := start + len(item.values))
        return spans

    @property
    def group_rows(self) -> Indices:
        return np.arange(self.uncertainty.size - 2 * len(self.groups), self.uncertainty.size)

    @cached_property
    def values(self) -> Floats:
        moments = [value for group in self.groups for value in (group.mean, group.sd)]
        values = np.array([value for item in self.items for value in item.values] + moments, dtype=float)
        values.flags.writeable = False
        return values

    @property
    def labels(self) -> list[str]:
        moments = [f"{group.group}:{name}" for group in self.groups for name in ("mean", "sd")]
        return [label for item in self.items for label in item.labels] + moments

    @cached_property
    def population(self) -> Group:
        return pooled(self.groups)

    @property
    def prior(self) -> Group:
        """The default prior of scores. It belongs to the scale, so equal answers score alike in each wave."""
        return self.reference or self.population

    @property
    def covariance(self) -> Floats | None:
        return self.uncertainty.covariance

    def rows(self, names: Iterable[str]) -> Indices:
        return np.array([row for name in names for row in self.spans[name]], dtype=np.intp)

    def check_whole_form(self) -> None:
        """Refuse to add up all the items if people's sums may include others."""
        if self.set_aside:
            raise Refusal(
                "form_needed",
                f"'{self.scale}' has no parameters for {listing(each.item for each in self.set_aside)}, "
                "which the calibration set aside, so a table would not suit sums that count them. "
                "Leave them out of the sums, and list the items that are added up.",
            )

    def select(self, names: Sequence[str]) -> Parameters:
        """These items, in this order, with all the groups."""
        if absent := [name for name in names if name not in self.by_name]:
            raise Refusal("unknown_item", f"'{self.scale}' has no parameters for {listing(absent)}.")
        return Parameters(
            scale=self.scale,
            items=tuple(self.by_name[name] for name in names),
            groups=self.groups,
            uncertainty=self.uncertainty.take(np.concatenate([self.rows(names), self.group_rows])),
            reference=self.reference,
        )
