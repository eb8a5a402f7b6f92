"""The Python names, codes and variables that the user docs of the release 5068d1c show.

This is the promise itself: do not edit it to follow a rename. It also runs on the release's Python 3.11.
Result types are reached through example values, because the docs name their attributes and not the classes.
"""

import importlib

import httpx
import numpy as np

_GRID_OPTIONS = "method grid_scale nodes points span weights weight_sd information power"
_LINK_OPTIONS = f"source target exclude ineligible misfit testlets content {_GRID_OPTIONS}"
_LINK_OPTIONS += " flag_rule flag_alpha flag_size flag_z"
_FIT_OPTIONS = "grid tolerance max_cycles covariance start progress"
_DESIGN_SIDES = "source target source_responses target_responses"

# Expression -> keyword parameters. The number of positional parameters is always pinned.
CALLABLES = {
    "irt.calibrate": "items model designs fixed priors scale groups weights weighting reference_group "
    f"samples {_FIT_OPTIONS}",
    "irt.Calibrator": "model",
    "calibrator.fit": f"resample {_FIT_OPTIONS}",
    "irt.Item": "item model a b c first_code categories",
    "irt.Design": "item model ncat first_code categories",
    "irt.Group": "mean sd",
    "irt.Grid": "points low high",
    "irt.Priors": "slope intercept guessing",
    "irt.Priors.weak": "",
    "irt.Normal": "",
    "irt.LogNormal": "",
    "irt.Beta": "",
    "irt.LogitNormal": "",
    "irt.Responses.concat": "",
    "fit.select": "",
    "irt.simulate": "rng given",
    "irt.score": "items method prior ignore",
    "irt.score_table": "",
    "irt.item_statistics": "",
    "irt.dif": "",
    "irt.probabilities": "",
    "irt.expected_scores": "",
    "irt.information": "",
    "irt.link": _LINK_OPTIONS,
    "irt.link_persons": _DESIGN_SIDES,
    "irt.link_groups": _DESIGN_SIDES,
    "irt.link_joint": "source free target",
    "irt.link_network": "target",
    "irt.link_simultaneously": "target method",
    "irt.chain": "",
    "irt.average": "",
    "irt.loop_test": "",
    "irt.bootstrap": "source target replicates seed",
    "irt.bootstrap_replicates": "source target start stop seed",
    "irt.merge_bootstrap": "",
    "irt.equate": "from_form to_form transformation method from_weight points",
    "multidimensional.calibrate": "loads model designs priors weighting",
    "multidimensional.score": "",
    "multidimensional.simulate": "rng",
    "multidimensional.link": "source target exclude method grid_scale",
    "multidimensional_link.transformation.theta": "",
    "multidimensional_link.transformation.inverse": "",
    "multidimensional_link.transformation.then": "",
    "files.read_parameters": "options scale",
    "scalebank.contract.files.ParameterOptions": "encoding sheet model D exact se_a se_b first_code "
    "population_mean population_sd form",
    "scalebank.contract.conversions.Between": "source target release",
    "scalebank.client.Client": "url token timeout retries transport",
    "pending.wait": "timeout progress",
    "download.save": "",
}

# Expression -> methods. All their parameters are pinned, and the request fields that they take as keywords.
CLIENT_METHODS = {
    "client": "bank create_bank banks me sign_in sign_in_with_link change_password sign_out check_health "
    "prometheus_metrics close",
    "client.jobs": "get wait cancel",
    "client.tokens": "create list revoke",
    "client.people": "create list change issue_link",
    "bank": "get change_policy wave score score_file score_table equate transformation convert curves "
    "simulate graph jobs changes",
    "bank.items": "upsert upload list get",
    "bank.forms": "create replace list get",
    "bank.datasets": "upload preview list get erase",
    "bank.calibrations": "start upload create_scale list get export",
    "bank.links": "propose state list get report trial decide refresh approve reject dependants withdraw "
    "bootstrap bootstraps",
    "bank.networks": "start get",
    "bank.anchors": "get suggest set_eligible report_exposure",
    "bank.metrics": "create list get draft activate retire",
    "bank.releases": "list get export difference",
    "bank.reporting_scales": "create list get",
    "bank.audit": "events export start findings close",
    "bank.members": "list set remove",
    "bank.webhooks": "create list remove deliveries",
}
# Neither the docs nor the REST API show these parameter names, so only their positions are pinned.
POSITIONAL_CLIENT_PARAMETERS = {
    *("request", "wanted", "options", "pins", "between", "policy"),
    *("names", "changes", "job", "finding"),
}

# Expression -> attributes.
ATTRIBUTES = {
    "irt": "Responses",
    "fit": "converged covariance_valid problems by_name items groups log_likelihood log_prior aic bic "
    "n_persons uncertainty own_uncertainty covariance labels priors grid set_aside prior",
    "fit.items[0]": "item model a b c first_code categories",
    "fit.prior": "mean sd",
    "fit.priors": "slope intercept guessing",
    "fit.grid": "points low high",
    "fit.uncertainty": "standard_errors",
    "problem": "code items message blocking",
    "scores": "theta se answered reasons",
    "score_table": "scores theta se share merged_codes",
    "statistics": "items reliability misfit",
    "statistics.items[0]": "answered counts mean item_rest_correlation rmsd s_x2 misfit",
    "statistics.items[0].s_x2": "statistic df p",
    "statistics.reliability": "empirical marginal",
    "comparisons[0]": "items untested reason",
    "comparisons[0].items[0]": "statistic df p effect_size score_difference difficulty_difference "
    "se_difficulty_difference flagged",
    "link": "transformation error flagged parameters without_flagged all_anchors methods methods_disagree "
    "gaps coverage detectable_drift advice anchors left_out near_matches exclusions_isolated",
    "link.transformation": "source target A B equation error",
    "link.without_flagged": "equation",
    "link.error": "sampling anchors total reason",
    "link.error.total": "A B",
    "link.parameters": "items groups prior uncertainty select",
    "link.advice[0]": "code message",
    "link.left_out[0]": "item reason",
    "link.anchors[0]": "item flagged causes used test effect_size drift se_drift shift se_shift influence "
    "gaps detectable_drift source transformed target",
    "network": "forms loops",
    "network.forms[-1]": "routes average simultaneous",
    "network.forms[-1].routes[0]": "path",
    "network.forms[-1].average": "transformation",
    "network.loops[0].total": "p",
    "bootstrap": "sampling interval_A interval_B",
    "equating": "scores equated",
    "equating.uncertainty": "standard_errors",
    "multidimensional_fit": "items labels log_likelihood aic bic",
    "multidimensional_fit.population": "covariance",
    "multidimensional_fit.uncertainty": "covariance",
    "multidimensional_scores": "theta se",
    "multidimensional_link": "parameters methods anchors",
    "multidimensional_link.anchors[0]": "gap",
    "multidimensional_link.transformation": "A B",
    "multidimensional_link.transformation.error": "sampling anchors total",
    "client": "__enter__ __exit__",
    "pending": "job",
    "download": "data name",
    "refusal": "code message",
    "server_error": "code message",
}

# Exception class -> its documented base class.
EXCEPTIONS = {
    "scalebank.errors.Refusal": "Exception",
    **{
        f"scalebank.errors.{name}": "scalebank.errors.Refusal"
        for name in ("Unauthenticated", "Forbidden", "NotFound", "Conflict", "TooLarge", "Busy")
    },
    "scalebank.client.ServerError": "Exception",
    "scalebank.client.JobTimeout": "scalebank.client.ServerError",
}

# Codes of errors, obstacles, problems, advice, findings and missing scores.
CODES = """
anchor_categories_differ anchor_models_differ anchors_disagree anchors_recoded bank_not_found budget_spent
coarse_grid coding_differs damaged_file database_unavailable dimensions_not_distinct doubtful_column
drift_trend duplicate_column duplicate_person duplicate_response emptied_category error_budget_exceeded
failed_formula first_code_needed forbidden free_run_differs grid_too_coarse has_dependants highest_pattern
imprecise invalid_covariance invalid_request invalid_response invalid_token invalid_weight item_not_found
job_failed job_interrupted key_in_use limit_exceeded link_not_converged lowest_pattern misplaced_header
missing_header missing_token negative_slope no_answer no_answers no_common_items no_finite_maximum no_route
no_spread not_a_person not_an_item not_converged not_found not_identified not_ready not_shorter
nothing_to_update open_loop persons_not_identified persons_unrelated ragged_row refit_too_late
release_not_found repeated_flags revisions_differ runaway_group runaway_item scale_not_found scales_reversed
schema_too_new second_person_required server_unreachable similar_identifiers slope_not_positive stale_link
stale_revision stated_link_disagrees too_few_anchors too_few_items too_few_persons too_many_jobs
truncated_file unbalanced_quotes undecided_flags undeclared_code unexpected_answer unknown_anchor
unknown_category unknown_item unnamed_column unnamed_items unobserved_category unscored_column wrong_status
wrong_version
"""
CLIENT_VARIABLES = "SCALEBANK_URL SCALEBANK_TOKEN SCALEBANK_BANK"
PROMETHEUS_METRICS = (
    "scalebank_request_duration_seconds scalebank_jobs scalebank_oldest_job_seconds scalebank_workers"
)


def create_examples():
    """Return the namespace in which the expressions above are evaluated. The data are simulated."""
    for module in ("client", "errors", "contract.files", "contract.conversions"):
        importlib.import_module(f"scalebank.{module}")
    import scalebank
    from scalebank import files

    return {"scalebank": scalebank, "files": files} | _create_irt_examples() | _create_client_examples()


def _create_irt_examples():
    from scalebank import irt
    from scalebank.irt import multidimensional

    rng = np.random.default_rng(1)
    items = [irt.Item(f"q{index}", "2pl", 1.5, (b,)) for index, b in enumerate(np.linspace(-1, 1, 8))]
    samples = {name: irt.simulate(items, rng.normal(size=400), rng=rng) for name in ("old", "new", "third")}
    fit, new, third = (irt.calibrate(responses, scale=name) for name, responses in samples.items())
    responses, grouped = samples["old"], irt.Responses.concat(samples)
    link = irt.link(source=new, target=fit, ineligible={"q0": "Exposed."})

    theta = np.repeat(rng.normal(size=(400, 2)), 4, axis=1)
    codes = (1.5 * theta + rng.logistic(size=theta.shape) > 0).astype(float)
    loads = {f"q{index}": (1, 0) if index < 4 else (0, 1) for index in range(8)}
    source, target = (
        multidimensional.calibrate(codes, items=list(loads), loads=loads, scale=name) for name in "ab"
    )
    return {
        "irt": irt,
        "multidimensional": multidimensional,
        "fit": fit,
        "calibrator": irt.Calibrator(responses, model="2pl"),
        "problem": irt.calibrate(responses, max_cycles=1).problems[0],
        "scores": irt.score(responses, fit),
        "score_table": irt.score_table(fit),
        "statistics": irt.item_statistics(responses, fit),
        "comparisons": irt.dif(grouped, irt.calibrate(grouped)),
        "link": link,
        "network": irt.link_network([fit, new, third], target="old"),
        "bootstrap": irt.bootstrap(link, source=samples["new"], target=responses, replicates=20, seed=1),
        "equating": irt.equate(from_form=new, to_form=fit, transformation=link.transformation),
        "multidimensional_fit": source,
        "multidimensional_scores": multidimensional.score(codes, source, items=list(loads)),
        "multidimensional_link": multidimensional.link(source=source, target=target),
    }


def _create_client_examples():
    """The client's transport is a mock, so it opens no connection."""
    from scalebank.client import Client, ServerError
    from scalebank.errors import Refusal

    job = {"id": 1, "kind": "audit", "subject": "key", "status": "queued", "progress": 0, "attempts": 0}
    job |= {"submitted_by": "operator", "created_at": "2026-01-01T00:00:00Z"}
    job |= dict.fromkeys(("error", "started_at", "finished_at"))
    transport = httpx.MockTransport(lambda _: httpx.Response(202, json={"key": "key", "job": job}))
    client = Client("http://scalebank.invalid", "token", transport=transport)
    bank = client.bank("maths")
    return {
        "client": client,
        "bank": bank,
        "pending": bank.audit.start("key"),
        "download": bank.releases.export("math"),
        "refusal": Refusal("code", "message"),
        "server_error": ServerError("code", "message"),
    }
