"""What a calibration is estimated from, read out of the bank so that the fit needs no database."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sqlalchemy.orm import Session

from scalebank import irt
from scalebank.contract import calibrating
from scalebank.contract import calibration as contract
from scalebank.contract.runs import NewCalibration
from scalebank.db.formats.calibrations import (
    CalibrationSettings,
    StoredCalibrationRequest,
    StoredFixedOrigin,
    StoredItemSpec,
)
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.calibrations import Calibration
from scalebank.db.tables.datasets import Dataset
from scalebank.errors import Refusal
from scalebank.irt.arrays import Progress
from scalebank.services import datasets, eligibility, items, keys, releases, routes, scales, values

Fitted = tuple[irt.Calibration, contract.Calibration]


@dataclass(frozen=True)
class Run:
    request: NewCalibration
    scale: str
    datasets: Mapping[str, irt.Responses]
    samples: Mapping[str, list[str]]
    """For each dataset, the names of its persons as a source of error."""
    designs: Sequence[irt.Design]
    fixed: irt.Parameters | None = None

    @cached_property
    def _concatenated(self) -> tuple[irt.Responses, contract.CalibrationOptions]:
        return calibrating.concatenate_datasets(self.datasets, self.request, self.designs)

    @property
    def responses(self) -> irt.Responses:
        return self._concatenated[0]

    @property
    def options(self) -> contract.CalibrationOptions:
        return self._concatenated[1]

    @property
    def _anonymous_responses(self) -> irt.Responses:
        """A job's error is stored permanently, so it must name rows and never persons."""
        return replace(self.responses, persons=None)

    @property
    def _sample_names(self) -> list[str]:
        return [name for key in self.datasets for name in self.samples[key]]

    def sample(self) -> irt.Sample:
        return calibrating.sample(self.responses, self.options, self.designs)

    def calibrate(self, progress: Progress | None = None) -> Fitted:
        return calibrating.calibrate(
            self._anonymous_responses,
            self.options,
            designs=self.designs,
            fixed=self.fixed,
            scale=self.scale,
            samples=self._sample_names,
            progress=progress,
        )

    def calibrate_free_run(self, joint_fit: irt.Parameters, progress: Progress | None) -> Fitted:
        return calibrating.calibrate_free_run(
            self._anonymous_responses,
            self.options,
            joint_fit,
            designs=self.designs,
            samples=self._sample_names,
            progress=progress,
        )

    def without(self, left_out: Collection[str]) -> Run:
        """The same run on its other datasets."""
        rest = {key: responses for key, responses in self.datasets.items() if key not in left_out}
        present = {name for responses in rest.values() for name in responses.items}
        update = {
            "designs": [design for design in self.request.designs if design.item in present],
            "leave_out": [name for name in self.request.leave_out if name in present],
        }
        return replace(self, datasets=rest, request=self.request.model_copy(update=update))

    def split(self, names: Collection[str], apart: Collection[str]) -> Run:
        """The same run, in which these items have parameters of their own in the datasets `apart`."""
        renamed = {name: f"{name} (in {', '.join(apart)})" for name in names}
        parts = {
            key: replace(responses, items=tuple(renamed.get(name, name) for name in responses.items))
            if key in apart
            else responses
            for key, responses in self.datasets.items()
        }
        copies = [
            replace(d, item=renamed[d.item])
            for d in self.request.irt_designs(self.designs)
            if d.item in renamed
        ]
        return replace(self, datasets=parts, designs=[*self.designs, *copies])


def run_of(session: Session, bank: Bank, request: NewCalibration, designs: Sequence[irt.Design]) -> Run:
    rows = [keys.get(session, Dataset, bank, key) for key in request.datasets]
    responses = {row.key: datasets.responses_of(session, row) for row in rows}
    samples = {row.key: _list_sample_names(row, responses[row.key], request) for row in rows}
    return Run(request, request.key, responses, samples, designs)


def _list_sample_names(dataset: Dataset, responses: irt.Responses, request: NewCalibration) -> list[str]:
    """The names include the one that a calibration of the same file outside the server has."""
    names = [dataset.checksum, responses.sample_name(request.weighting == "frequency")]
    return [*names, f"cohort {dataset.cohort}"] if dataset.cohort else names


def of(session: Session, bank: Bank, key: str) -> Run:
    """A finished calibration's run, with the designs that it had, and as yet nothing fixed."""
    provenance = scales.calibration(session, bank, key).provenance
    designs = [_decode_item_spec(stored) for stored in provenance.designs]
    return run_of(session, bank, provenance.settings.to_contract(NewCalibration), designs)


def encode_item_spec(design: irt.Design) -> StoredItemSpec:
    return StoredItemSpec(
        item=design.item,
        model=design.model,
        ncat=design.ncat,
        first_code=design.first_code,
        categories=design.categories,
    )


def _decode_item_spec(stored: StoredItemSpec) -> irt.Design:
    return irt.Design(
        item=stored.item,
        model=irt.Model(stored.model) if stored.model else None,
        ncat=stored.ncat,
        first_code=stored.first_code,
        categories=stored.categories,
    )


def get_dataset_keys(settings: CalibrationSettings) -> list[str]:
    """Return the keys of a calibration's datasets. An import has none."""
    return settings.datasets if isinstance(settings, StoredCalibrationRequest) else []


def dataset_keys(session: Session, bank: Bank, key: str) -> list[str]:
    return get_dataset_keys(keys.get(session, Calibration, bank, key).request)


def checksums(session: Session, bank: Bank, dataset_keys: Iterable[str]) -> dict[str, str]:
    """Of the responses as they are now, after any erasure."""
    return {key: datasets.content_of(keys.get(session, Dataset, bank, key)).checksum for key in dataset_keys}


def revisions(session: Session, bank: Bank, request: NewCalibration) -> dict[str, int]:
    """The revision of each item in the datasets. Where they differ and are comparable, the latest."""
    seen: dict[str, list[int]] = {}
    for key in request.datasets:
        dataset = keys.get(session, Dataset, bank, key)
        datasets.content_of(dataset)
        for name, number in datasets.revisions_of(session, dataset).items():
            seen.setdefault(name, []).append(number)
    mixed = [
        name for name, numbers in seen.items() if len(set(numbers)) > 1 and name not in request.leave_out
    ]
    for name, item in items.find(session, bank, mixed).items():
        if reason := eligibility.revised(item, min(seen[name]), max(seen[name])):
            raise Refusal(
                "revisions_differ",
                f"The datasets hold different revisions of '{name}'. "
                f"{reason} Record why they are, or leave it out.",
            )
    return {name: max(numbers) for name, numbers in seen.items()}


def fixed_values(
    session: Session, bank: Bank, request: NewCalibration, ours: Mapping[str, int]
) -> tuple[irt.Parameters | None, StoredFixedOrigin | None]:
    """The values to hold fixed, which are those that could be anchors, and where they come from."""
    if request.fixed is None:
        return None, None
    tree = releases.pinned_if_metric(session, bank, request.fixed, request.release)
    held = values.held(tree, ours) if tree else {}
    theirs = (
        {name: value.revision for name, value in held.items()}
        if tree
        else scales.revisions(session, bank, request.fixed)
    )
    found = items.find(
        session, bank, [name for name in ours if name in theirs and name not in request.leave_out]
    )
    ineligible = eligibility.between(session, bank, found.values(), held, ours, theirs)
    names = sorted(name for name in found if name not in ineligible)
    if not names:
        raise Refusal(
            "no_common_items",
            f"No eligible item of '{request.fixed}' is in the datasets, so nothing connects the scales.",
        )
    if tree is None:
        fixed = routes.in_force(session, bank, request.fixed).select(names)
    else:
        fixed = values.with_error(tree, [held[name] for name in names], tree.active.scale)
    return fixed, StoredFixedOrigin(
        scale=fixed.scale, release=tree.number if tree else None, ineligible=ineligible
    )
