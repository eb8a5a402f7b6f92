"""What in a calibration may not be published."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from sqlalchemy.orm import Session

from scalebank import irt
from scalebank.contract.metrics import ReleasedItem
from scalebank.contract.review import Doubt, Obstacle
from scalebank.db.formats.calibrations import StoredCalibrationSummary, StoredDiagnostic
from scalebank.db.tables.calibrations import CalibrationResult
from scalebank.db.tables.links import Link
from scalebank.errors import listing
from scalebank.services import scales
from scalebank.services.routes import Tree

_UNCHOSEN = "unobserved_category"


def problems(session: Session, result: CalibrationResult) -> list[StoredDiagnostic]:
    return scales.read_summary(session, result.summary_id).problems


def misfits(session: Session, result: CalibrationResult) -> list[str]:
    return [
        row.item for row in scales.read_summary(session, result.summary_id).statistics or () if row.misfit
    ]


def find_effective_misfits(tree: Tree, scale: str) -> set[str]:
    """Return the items that misfit in the fit of `scale` that `tree` publishes from."""
    return {row.item for row in _read_effective_summary(tree, scale).statistics or () if row.misfit}


def find_effective_diagnostics(tree: Tree, scale: str) -> list[Doubt]:
    """Return the problems of the fit of `scale` that `tree` publishes from."""
    return doubts(tree.parameters(scale), _read_effective_summary(tree, scale).problems)


def _read_effective_summary(tree: Tree, scale: str) -> StoredCalibrationSummary:
    """Return the summary of the refit that the route of `scale` holds, or else that of its first fit."""
    refit, first_fit = tree.refit(scale), scales.calibration(tree.session, tree.bank, scale)
    return scales.read_summary(tree.session, (refit and refit.refit_summary_id) or first_fit.summary_id)


def doubts(parameters: irt.Parameters, found: Iterable[StoredDiagnostic]) -> list[Doubt]:
    """A calibration's problems. Unchosen categories are read off the items, since imports have them too."""
    listed = [
        problem.to_contract(Doubt, scale=parameters.scale) for problem in found if problem.code != _UNCHOSEN
    ]
    for item in parameters.items:
        if item.unobserved:
            message = f"Nobody chose {listing(item.unobserved)} on item '{item.item}'."
            listed.append(
                Doubt(
                    scale=parameters.scale, code=_UNCHOSEN, items=[item.item], message=message, blocking=True
                )
            )
    return listed


def recorded(link: Link) -> list[Doubt]:
    return [stored.to_contract(Doubt) for stored in link.latest.doubts]


def unsettled(listed: Sequence[Doubt], scale: str, decisions: Mapping[str, str]) -> list[str]:
    """The scale's items that may not be released as they are."""
    blocked = (
        (doubt, item) for doubt in listed if doubt.blocking and doubt.scale == scale for item in doubt.items
    )
    return [item for doubt, item in blocked if (doubt.code, decisions.get(item)) != (_UNCHOSEN, "merge")]


def obstacles(
    listed: Sequence[Doubt], planned: Mapping[str, ReleasedItem | None], anchors: Sequence[str]
) -> Iterator[Obstacle]:
    """The doubts that touch what would be published, or the anchors that it would rest on."""
    for doubt in listed:
        if not doubt.blocking or doubt.code == _UNCHOSEN:
            continue
        published = [
            name for name in doubt.items if (value := planned.get(name)) and value.calibration == doubt.scale
        ]
        if not doubt.items or doubt.code == "invalid_covariance":
            yield Obstacle(code=doubt.code, message=f"In '{doubt.scale}': {doubt.message}", items=doubt.items)
        elif touched := sorted({*published, *(name for name in doubt.items if name in anchors)}):
            message = f"In '{doubt.scale}': {doubt.message} To release the rest, exclude it."
            yield Obstacle(code=doubt.code, message=message, items=touched)
    if unchosen := [name for name, value in planned.items() if value and None in value.categories]:
        message = (
            f"Nobody chose some category of {listing(unchosen)}, so such an answer could not be scored. "
            "Record a merge, which scores it like the category below, or exclude the item."
        )
        yield Obstacle(code=_UNCHOSEN, message=message, items=unchosen)
