"""A calibration from its options to its answer, for the command line and the server alike."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypedDict

from scalebank import irt
from scalebank.contract.calibration import Calibration, CalibrationOptions
from scalebank.contract.files import ItemRow
from scalebank.errors import Refusal, listing
from scalebank.irt.arrays import Progress, stage
from scalebank.irt.calibration import Weighting
from scalebank.irt.coding import check_coded_alike


def chosen_items(
    responses: irt.Responses, options: CalibrationOptions
) -> tuple[irt.Responses, tuple[irt.SetAside, ...]]:
    """The responses without the items that the options leave out, and a record of each of those."""
    columns, unwanted = set(responses.items), dict.fromkeys(options.leave_out)
    if absent := [name for name in (*unwanted, *(d.item for d in options.designs)) if name not in columns]:
        raise Refusal("unknown_item", f"The responses have no item {listing(absent)}. Check the name.")
    if unwanted:
        responses = responses.select([name for name in responses.items if name not in unwanted])
    return responses, tuple(
        irt.SetAside(name, "left_out", "It was left out on request.") for name in unwanted
    )


def concatenate_datasets(
    datasets: Mapping[str, irt.Responses], options: CalibrationOptions, designs: Sequence[irt.Design]
) -> tuple[irt.Responses, CalibrationOptions]:
    """Return `datasets` as the groups of one set of responses, and `options` with its reference group.

    The default reference group is the first dataset or, if that has groups, the first of them by name.
    """
    first_dataset, *other_datasets = datasets.values()
    if not other_datasets:
        return first_dataset, options
    check_coded_alike(datasets.values(), options.irt_designs(designs))
    responses = irt.Responses.concat(datasets)
    first_group = min((responses.groups or ())[: len(first_dataset)], default=None)
    return responses, options.model_copy(update={"reference_group": options.reference_group or first_group})


def inherit_models(designs: Iterable[irt.Design], freed_items: Iterable[irt.Item]) -> list[irt.Design]:
    """Return `designs` in which each of `freed_items` keeps its model, unless its design names another."""
    designs_by_item = {design.item: design for design in designs}
    for item in freed_items:
        design = designs_by_item.get(item.item, irt.Design(item.item))
        designs_by_item[item.item] = replace(design, model=design.model or item.model)
    return list(designs_by_item.values())


def override_designs(designs: Iterable[irt.Design], items: Iterable[irt.Item]) -> list[irt.Design]:
    """Return `designs` with the model and the coding of each of `items` in place of its design."""
    item_designs = (ItemRow.model_validate(item).design for item in items)
    return list({design.item: design for design in (*designs, *item_designs)}.values())


class _Modelling(TypedDict):
    model: irt.Model
    designs: list[irt.Design]
    priors: irt.Priors
    weighting: Weighting
    reference_group: str | None


def _modelling(options: CalibrationOptions, designs: Sequence[irt.Design]) -> _Modelling:
    return _Modelling(
        model=options.model,
        designs=options.irt_designs(designs),
        priors=options.irt_priors(),
        weighting=options.weighting,
        reference_group=options.reference_group,
    )


def sample(
    responses: irt.Responses, options: CalibrationOptions, designs: Sequence[irt.Design] = ()
) -> irt.Sample:
    """The persons for a bootstrap, to be calibrated as `calibrate` does."""
    responses, _ = chosen_items(responses, options)
    calibrator = irt.Calibrator(responses, **_modelling(options, designs))
    return irt.Sample(responses, calibrator, frequencies=options.weighting == "frequency")


def calibrate(
    responses: irt.Responses,
    options: CalibrationOptions,
    *,
    designs: Sequence[irt.Design] = (),
    fixed: irt.Parameters | None = None,
    scale: str | None = None,
    samples: Iterable[str] = (),
    progress: Progress | None = None,
) -> tuple[irt.Calibration, Calibration]:
    """Calibrate, and gather the statistics. `designs` are from an item file or the bank; options win."""
    responses, left_out = chosen_items(responses, options)
    compare = options.dif and responses.groups is not None and len(set(responses.groups)) > 1
    share = 0.5 if compare else 0.9
    fit = irt.calibrate(
        responses,
        **_modelling(options, designs),
        fixed=fixed,
        covariance=options.covariance,
        scale=scale,
        grid=options.irt_grid(),
        tolerance=options.tolerance,
        max_cycles=options.max_cycles,
        samples=samples,
        progress=stage(progress, 0, share),
    )
    fit = replace(fit, set_aside=fit.set_aside + left_out)
    statistics, dif = irt.item_statistics(responses, fit), None
    if compare:
        dif = irt.dif(responses, fit, progress=stage(progress, share, 1))
    if progress:
        progress(1.0)
    return fit, Calibration.of(fit, statistics=statistics.items, reliability=statistics.reliability, dif=dif)


def calibrate_free_run(
    responses: irt.Responses,
    options: CalibrationOptions,
    joint_fit: irt.Parameters,
    *,
    designs: Sequence[irt.Design],
    samples: Iterable[str],
    progress: Progress | None,
) -> tuple[irt.Calibration, Calibration]:
    """Calibrate with nothing fixed, to show the drift that `joint_fit` hides by constraining its anchors.

    Each item keeps the model and the coding that it has in `joint_fit`.

    Raises:
        Refusal: The calibration did not converge.
    """
    fit, summary = calibrate(
        responses,
        options.model_copy(update={"dif": False, "designs": []}),
        designs=override_designs(
            options.irt_designs(designs), (item for item in joint_fit.items if item.item in responses.items)
        ),
        scale=f"{joint_fit.scale} (free)",
        samples=samples,
        progress=progress,
    )
    if not fit.converged:
        raise Refusal(
            "not_converged",
            f"The free run beside '{joint_fit.scale}' did not converge. Calibrate again with weak priors.",
        )
    return fit, summary
