"""Our JSON: any answer that lists items, and beside it what linking needs of their error."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, ValidationError

from scalebank import irt, limits
from scalebank.contract.calibration import Problem, doubts_among
from scalebank.contract.files import ParameterOptions
from scalebank.contract.parameters import Group, Item
from scalebank.contract.validation import FailFastModel
from scalebank.errors import Refusal, TooLarge
from scalebank.files.findings import Findings
from scalebank.files.notices import Notices
from scalebank.files.rows import Row, read_rows
from scalebank.irt.factors import is_diagonal

_MAX_COVARIANCE_SIZE = limits.FREE_PARAMETERS + 2 * limits.GROUPS
_MAX_DENSE_DIAGONAL_SIZE = 1_000


class Covariance(FailFastModel):
    labels: list[str] = Field(max_length=_MAX_COVARIANCE_SIZE)
    matrix: list[list[float]]
    samples: list[str] = Field(default_factory=list)
    """Checksums of the persons' responses, which show when two calibrations are not independent."""


class _AboutItem(BaseModel):
    item: str
    misfit: bool = False


class _SetAside(BaseModel):
    item: str
    code: str = "set_aside"
    reason: str = ""


class SavedFacts(FailFastModel):
    """What a file says beside its parameters, in any number of dimensions."""

    model_config = ConfigDict(allow_inf_nan=False)

    converged: bool | None = None
    problems: list[Problem] = Field(default_factory=list)
    set_aside: list[_SetAside] = Field(default_factory=list)
    exact: bool = False
    covariance: Covariance | None = None
    D: float = 1.0


class _SavedItem(Item, FailFastModel):
    status: str | None = None


class Saved(SavedFacts):
    items: list[_SavedItem] = Field(max_length=limits.ITEMS)
    withdrawn: list[str] = Field(default_factory=list)
    scored_compromised_items: list[str] = Field(default_factory=list)
    groups: list[Group] = Field(default_factory=list, max_length=limits.GROUPS)
    independent_errors: dict[str, NonNegativeFloat] | None = None
    """In place of a large diagonal covariance, the standard error of each item parameter, by label."""
    statistics: list[_AboutItem] | None = None
    prior_mean: float = 0.0
    prior_sd: float | None = Field(default=None, gt=0)

    @property
    def prior(self) -> irt.Group | None:
        return None if self.prior_sd is None else irt.Group("all", self.prior_mean, self.prior_sd)

    @property
    def notices(self) -> Notices:
        retired_items = frozenset(item.item.strip() for item in self.items if item.status == "retired")
        return Notices(frozenset(self.withdrawn), retired_items, frozenset(self.scored_compromised_items))


def is_saved(document: Any) -> bool:
    items = document.get("items") if isinstance(document, dict) else None
    return isinstance(items, list) and all(
        isinstance(i, dict) and isinstance(i.get("b"), list) for i in items
    )


def usable[Model: "SavedFacts"](
    model: type[Model], document: Any, options: ParameterOptions, filename: str
) -> Model:
    try:
        saved = model.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise Refusal("invalid_parameters", f"In '{filename}', {place}: {first['msg']}.") from None
    if saved.converged is False:
        message = f"'{filename}' is from a calibration that did not converge. Calibrate again, with priors."
        raise Refusal("not_converged", message)
    if reasons := doubts_among(saved.problems):
        message = f"'{filename}' is from a calibration that cannot be trusted. {' '.join(reasons[:3])}"
        raise Refusal("untrusted_calibration", message)
    if saved.D != 1 or options.D not in (None, 1):
        raise Refusal("scaling_needed", f"'{filename}' is JSON, which has D = 1. For another D, use a CSV.")
    if options.form:
        raise Refusal("unknown_form", f"'{filename}' is JSON, which has one form. Leave `form` out.")
    inside = saved.covariance
    if inside and {len(inside.matrix), *map(len, inside.matrix)} != {len(inside.labels)}:
        message = f"The covariance in '{filename}' needs a row and a column for each label."
        raise Refusal("invalid_covariance", message)
    return saved


def states_first_code(item: Item) -> bool:
    return "first_code" in item.model_fields_set and not item.first_code_assumed


def read_saved(document: Any, options: ParameterOptions, findings: Findings) -> tuple[Saved, list[irt.Item]]:
    if "groups" not in document and "release" in document and "population" in document:
        # A release as REST serves it, whose reference population is the prior of its scores.
        document = document | {"groups": [document["population"]]}
    saved = usable(Saved, document, options, findings.filename)
    if any(group.sd <= 0 or group.persons <= 0 for group in saved.groups):
        message = f"Each group in '{findings.filename}' needs a positive sd and size."
        raise Refusal("invalid_parameters", message)
    by_name = {item.item.strip(): item for item in saved.items}

    def read(row: Row) -> irt.Item:
        item = by_name[row.item]
        first_code = item.first_code if states_first_code(item) else options.first_code or 0
        return replace(item.to_irt(), item=row.item, first_code=first_code)

    rows = enumerate((Row(item.item.strip(), {}) for item in saved.items), 1)
    return saved, read_rows(rows, findings, read)


def error_fields(uncertainty: irt.Uncertainty, labels: Sequence[str]) -> dict[str, Any]:
    """What `SavedFacts` holds about error."""
    if not uncertainty.loadings or (errors := uncertainty.standard_errors) is None:
        return {"exact": not uncertainty.loadings, "covariance": None}
    if len(labels) > _MAX_DENSE_DIAGONAL_SIZE and all(map(is_diagonal, uncertainty.loadings.values())):
        by_label = dict(zip(labels, errors.tolist(), strict=True))
        return {"exact": False, "covariance": None, "independent_errors": by_label}
    if len(labels) > _MAX_COVARIANCE_SIZE:
        raise TooLarge(
            "limit_exceeded",
            f"A covariance matrix of {len(labels):,} parameters is past the limit of "
            f"{_MAX_COVARIANCE_SIZE:,} for a JSON file. Export CSV, which has the standard errors.",
        )
    matrix = np.asarray(uncertainty.covariance)
    samples = sorted({sample for source in uncertainty.loadings for sample in source.samples})
    return {"exact": False, "covariance": {"labels": labels, "matrix": matrix.tolist(), "samples": samples}}
