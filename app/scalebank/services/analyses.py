"""Curves, simulation and equating on a bank's parameters."""

from collections.abc import Mapping

import numpy as np

from scalebank import files, irt, limits
from scalebank.contract import analyses as contract
from scalebank.contract.base import Role
from scalebank.contract.curves import Curves
from scalebank.errors import Refusal
from scalebank.irt.simulation import draw_theta
from scalebank.services import codings, forms, item_statuses, releases, scales, values
from scalebank.services.context import Call, open_bank
from scalebank.services.routes import Tree, in_force


def curves(call: Call, bank_key: str, request: contract.CurvesRequest) -> Curves:
    return Curves.of(_parameters(call, bank_key, request), points=request.points)


def simulate(call: Call, bank_key: str, request: contract.SimulationRequest) -> files.Download:
    parameters = _parameters(call, bank_key, request)
    limits.check(request.persons * len(parameters.items), limits.SIMULATED_OVER_REST, "simulated responses")
    rng = np.random.default_rng(request.seed)
    theta = draw_theta(parameters.population, request.persons, rng, request.mean, request.sd)
    return files.Download(
        files.write_responses(irt.simulate(parameters.items, theta, rng=rng)), "simulated.csv", "text/csv"
    )


def equate(call: Call, bank_key: str, request: contract.EquatingRequest) -> contract.FormEquating:
    bank = open_bank(call, bank_key, Role.READER)
    tree = releases.pinned(call.session, bank, request.metric, request.release)
    names = request.from_form, request.to_form
    form_revisions = [forms.named(call.session, bank, key) for key in names]
    held = values.held(tree, form_revisions[0] | form_revisions[1])
    unscored_items = {name for name, value in held.items() if not values.released(value).is_scored}
    from_form, to_form = (
        _load_form_parameters(
            tree,
            key,
            forms.select_summed_items(
                key, on_form, unscored_items, omit_compromised=request.omit_compromised
            ),
        )
        for key, on_form in zip(names, form_revisions, strict=True)
    )
    compromised_items = item_statuses.find_compromised_items(call.session, bank)
    return contract.FormEquating.of(
        request,
        from_form=from_form,
        to_form=to_form,
        names=names,
        release=tree.number,
        withdrawn=releases.summary_of(tree).withdrawn,
        **dict(item_statuses.classify_compromised(held, unscored_items, compromised_items)),
    )


def _parameters(call: Call, bank_key: str, request: contract.OnScale) -> irt.Parameters:
    session, bank = call.session, open_bank(call, bank_key, Role.READER)
    if tree := releases.pinned_if_metric(session, bank, request.scale, request.release):
        released = [values.released(value) for value in values.held(tree, request.items).values()]
        released = [item for item in released if request.items or item.is_scored]
        parameters, assumed = values.exactly(tree, released), codings.get_assumed_revisions(released)
    else:
        call.actor.require(bank_key, Role.ANALYST)
        parameters = in_force(session, bank, request.scale)
        ratings = files.assumed_ratings(parameters.items, codings.uncoded(session, bank, request.scale))
        revisions = scales.revisions(session, bank, request.scale)
        assumed = {name: revisions[name] for name in request.items or ratings if name in ratings}
    if not parameters.items and request.items is None:
        raise Refusal("no_items", f"'{request.scale}' has no item parameters. Name another scale.")
    codings.require_confirmed(session, bank, assumed)
    return parameters if request.items is None else parameters.select(request.items)


def _load_form_parameters(tree: Tree, key: str, on_form: Mapping[str, int]) -> irt.Parameters:
    session, bank, held = tree.session, tree.bank, values.held(tree, on_form)
    forms.require_released(
        session, bank, key, on_form, {name: value.revision for name, value in held.items()}
    )
    codings.require_confirmed(
        session, bank, codings.get_assumed_revisions(map(values.released, held.values()))
    )
    return values.with_error(tree, held.values(), tree.active.scale)
