"""The content of the compatibility database, as REST requests to the release. All data are simulated."""

import numpy as np

from tests.compatibility.recorder import (
    REASON,
    format_long,
    format_rows,
    format_wide,
    get_true_parameters,
    list_items,
    simulate_columns,
)
from tests.compatibility.webhook_receiver import WEBHOOK_URL

PASSWORD = "a fixture passphrase"
BASE_ITEMS = list_items("M", (1, 12))
READING_ITEMS = list_items("R", (1, 12))
RATING_ITEMS = list_items("G", (1, 6))
RATING_OFFSETS = (-0.9, 0.0, 0.9)


def simulate_base():
    return simulate_columns("base", BASE_ITEMS)


def format_parameters(items, offsets=(0.0,)):
    thresholds = ["b"] if len(offsets) == 1 else [f"b{index + 1}" for index in range(len(offsets))]
    rows = [
        (item, slope, *(round(difficulty + offset, 3) for offset in offsets))
        for item in items
        for slope, difficulty in [get_true_parameters(item)]
    ]
    return format_rows([("item", "a", *thresholds), *rows])


def create_chain(api):
    """Create bank `maths`: an estimated base and three waves, each anchored on the previous one."""
    api.create_bank("maths", error_budget=0.12)
    testlets = {"M07": "passage-1", "M08": "passage-1", "M09": "passage-2", "M10": "passage-2"}
    items = [
        {"item": item, "content": ("algebra", "géométrie")[index % 2], "testlet": testlets.get(item)}
        for index, item in enumerate(BASE_ITEMS)
    ]
    api.post_json("items", items=items)
    api.create_record("forms", key="base-form", items=BASE_ITEMS)
    api.create_calibration(
        "base", simulate_base(), {"form": "base-form", "occasion": "2020", "cohort": "panel"}
    )
    api.create_record("metrics", key="math", base="base")
    scale = {"key": "T", "metric": "math@1", "intercept": 50, "slope": 10}
    api.create_record("reporting-scales", **scale, cuts=[{"level": "pass", "score": 45}])
    api.create_record("reporting-scales", **scale, version=2, decimals=1, floor=20, ceiling=80, reason=REASON)

    for number, ranges in enumerate([[(5, 17)], [(11, 22)], [(16, 27)]], start=1):
        key, drift = (
            f"wave-{number}",
            {"M01": 0.55 * number} | ({"M05": 0.9, "M06": -0.9} if number == 1 else {}),
        )
        columns = simulate_columns(key, list_items("M", (1, 2), *ranges), mean=0.15 * number, drift=drift)
        api.create_calibration(key, columns, {"occasion": str(2020 + number), "group": "grade 8"})
        method = ("haebara", "stocking_lord", "mean_sigma")[number - 1]
        api.create_record("links", key=key, source=key, target="math", method=method)
        api.record_decisions(
            key, **({"M01": "keep", "M05": "exclude", "M06": "update"} if number == 1 else {"M01": "exclude"})
        )
        api.approve_link(key)
    api.create_record("links/wave-1/bootstraps", replicates=50, seed=3)
    api.create_record(
        "networks", key="waves", calibrations=["base", "wave-1", "wave-2", "wave-3"], target="base"
    )

    api.create_approved_link("cross-check", "wave-2", "wave-1", flag_rule="robust_z")
    for source in ("wave-2", "wave-3"):
        stated = {"A": 1.0, "B": 1.4, "se_A": 0.01, "se_B": 0.02, "correlation": 0.3}
        api.create_approved_link(f"loop-{source}", source, "base", "links/import", **stated)


def create_link_designs(api):
    """Add the other calibration strategies, link designs and link statuses to bank `maths`."""
    fixed = simulate_columns("fixed", list_items("M", (7, 14), (28, 30)), mean=0.3, drift={"M11": 0.9})
    api.create_calibration("fixed", fixed, fixed="math")
    api.create_record("links", key="fixed", source="fixed", target="math")
    api.record_decisions("fixed", M11="exclude")
    api.approve_link("fixed")

    extension = simulate_columns("extension", list_items("M", (3, 10), (31, 32)), mean=-0.2)
    api.create_calibration("extension", extension, datasets=["base", "extension"])
    api.create_approved_link("concurrent", "extension", "base", design="joint_calibration")

    retest = simulate_columns("retest", list_items("P", (1, 8)), cohort="base")
    api.create_calibration("retest", retest, {"cohort": "panel"})
    api.create_approved_link("persons", "retest", "base", design="common_persons")
    api.create_calibration("parallel", simulate_columns("parallel", list_items("E", (1, 8))))
    api.create_approved_link("groups", "parallel", "base", design="equivalent_groups")

    north = simulate_columns("north", BASE_ITEMS[:8], person_count=400)
    south = simulate_columns("south", BASE_ITEMS[:8], person_count=400, mean=0.3, drift={"M03": 1.2})
    regions = {name: north[name] + south[name] for name in north}
    regions |= {"group": ["north"] * 400 + ["south"] * 400, "weight": [0.5, 1.0, 1.5, 1.25] * 200}
    api.create_calibration("regions", regions, reference_group="north")
    api.create_record("links", key="rejected", source="regions", target="math")
    api.post_json("links/rejected/reject", revision=1, reason=REASON)

    for key, ranges in (("withdrawn", [(7, 12), (33, 36)]), ("returned", [(9, 12), (33, 38)])):
        api.create_calibration(key, simulate_columns(key, list_items("M", *ranges)))
        api.create_approved_link(key, key, "math")
    revision = api.get_json("links/withdrawn")["revision"]
    api.post_json("links/withdrawn/withdraw", revision=revision, reason=REASON, dependants=["returned"])

    api.create_calibration(
        "distant", simulate_columns("distant", list_items("M", (7, 10), (23, 27), (39, 40)))
    )
    api.create_approved_link("distant", "distant", "math")
    api.create_approved_link("reanchored", "distant", "base", reanchor=True)


def create_history(api, saved_calibration):
    """Add renorming, erasure, item revisions, findings and an approvable proposed link to bank `maths`."""
    api.upload_file("calibrations/import", "saved", saved_calibration)
    api.create_record(
        "metrics/math/versions", source="math@1", target="math@2", standard="wave-2", reason=REASON
    )
    api.send_checked_request("POST", "metrics/math/versions/2/activate")
    api.create_record(
        "metrics/math/versions", source="math@2", target="math@3", A=1.25, B=-0.5, reason=REASON
    )
    api.post_json("metrics/math/versions/1/retire", reason=REASON)

    sparse = simulate_columns("sparse", list_items("M", (1, 27)), person_count=450)
    api.upload_file("datasets", "long", format_long(sparse))
    for key, persons in (("partly-erased", ["partly-erased-3", "partly-erased-7"]), ("erased", None)):
        api.create_calibration(key, simulate_columns(key, BASE_ITEMS[:6], person_count=200), model="1pl")
        api.post_json(f"datasets/{key}/erase", reason=REASON, persons=persons)

    api.post_json(
        "items", items=[{"item": item, "text": "2 + 2 = ?", "language": "en"} for item in ("M21", "M22")]
    )
    api.post_json("items", items=[{"item": item, "text": "2 + 3 = ?"} for item in ("M21", "M22")])
    changes = [{"item": "M21", "comparable": REASON}, {"item": "M20", "status": "compromised"}]
    api.post_json(
        "items", items=[*changes, {"item": "M99", "status": "draft"}, {"item": "M30", "status": "retired"}]
    )
    api.post_json("eligibility", items=["M14"], eligible=False, reason=REASON)
    api.create_record("exposure", key="platform-2024", persons={"M04": 90_000, "M15": 120_000})
    api.send_checked_request("PATCH", "policy", json={"max_exposure": 100_000, "max_exclusions": 2})

    api.create_record("audits", key="first")
    findings = {(entry["kind"], entry["subject"]): entry["id"] for entry in api.list_records("findings")}
    kinds = {kind for kind, _ in findings}
    assert kinds == {"drift_trend", "repeated_flags", "dif", "exposure", "open_loop", "budget_spent"}, kinds
    # Each kind identifies its evidence differently, so one finding of each kind is closed.
    for finding_id in {kind: finding_id for (kind, _), finding_id in findings.items()}.values():
        api.post_json(f"findings/{finding_id}/close", reason=REASON)

    proposed = simulate_columns("proposed", list_items("M", (1, 2), (11, 25), (41, 43)), mean=0.4)
    api.create_calibration("proposed", proposed)
    api.create_record("links", key="proposed", source="proposed", target="math")
    api.accept_flagged_anchors("proposed")
    left_out = {entry["item"] for entry in api.get_json("links/proposed")["left_out"]}
    assert left_out >= {"M01", "M14", "M15", "M20", "M22"}, left_out

    disconnected = {"key": "failed", "calibrations": ["retest", "parallel"], "target": "retest"}
    api.send_checked_request("POST", "networks", json=disconnected, expected_job_status="failed")


def create_imports(api):
    """Create bank `ratings`: every kind of import, every model, designs, and stated links."""
    api.create_bank("ratings")
    table = format_parameters(RATING_ITEMS, RATING_OFFSETS)
    graded = {"model": "grm", "D": 1, "first_code": 1}
    api.upload_file("calibrations/import", "standard-errors", table, **graded, se_a=0.08, se_b=0.06)
    api.upload_file("calibrations/import", "exact", table, **graded, exact=True)
    api.upload_file("calibrations/import", "unknown", table, **graded, population_mean=0.1, population_sd=1.2)
    labels = [f"{item}:{name}" for item in RATING_ITEMS for name in ("a", "b1", "b2", "b3")]
    matrix = 0.004 * np.eye(len(labels)) + 0.001
    covariance = format_rows(
        [("", *labels), *((label, *row) for label, row in zip(labels, matrix, strict=True))]
    )
    api.upload_file("calibrations/import", "covariance", table, covariance=covariance, **graded)
    uncoded = format_parameters(list_items("U", (1, 4)), RATING_OFFSETS)
    api.upload_file("calibrations/import", "assumed-code", uncoded, model="gpcm", D=1.7, exact=True)
    api.create_record("metrics", key="mood", base="standard-errors")
    api.create_record("metrics", key="assumed", base="assumed-code", exclude=["U04"], reason=REASON)
    for key in ("exact", "unknown", "covariance"):
        api.create_approved_link(key, key, "mood")
    for key, error in (
        ("known", {"se_A": 0.02, "se_B": 0.03}),
        ("unstated", {}),
        ("defined", {"exact": True}),
    ):
        api.create_record("scales", key=key)
        api.create_approved_link(f"stated-{key}", key, "mood@1", "links/import", A=1.04, B=-0.31, **error)

    columns = simulate_columns("survey", list_items("G", (1, 9)), offsets=RATING_OFFSETS)
    columns = {
        name: values if name == "person" else [code + 1 for code in values]
        for name, values in columns.items()
    }
    columns["G07"] = [2 if code == 3 else code for code in columns["G07"]]
    columns["G10"] = [1] * 500
    columns["G02"][:20] = [9] * 10 + [8] * 10
    designs = [
        {"item": "G07", "ncat": 4, "first_code": 1},
        {"item": "G08", "model": "gpcm", "ncat": 4, "first_code": 1, "categories": [0, 1, 1, 2]},
    ]
    options = {"missing": "9", "omitted": "8", "omitted_as": "missing"}
    api.create_calibration("survey", columns, options, model="grm", designs=designs, leave_out=["G09"])
    assert api.get_json("calibrations/survey")["set_aside"]
    api.create_record("links", key="survey", source="survey", target="mood")
    api.record_decisions("survey", G07="merge")
    api.approve_link("survey")

    keyed = list_items("K", (1, 6))
    api.post_json("items", items=[{"item": item, "key": "B"} for item in keyed])
    scored = simulate_columns("keyed", keyed, person_count=300)
    raw = {item: ["AB"[code] for code in scored[item]] for item in keyed}
    api.create_calibration("keyed", scored | raw, model="3pl", priors="weak")
    api.create_record("calibrations", key="rasch", datasets=["keyed"], model="rasch", covariance=False)
    api.create_record("calibrations", key="unconverged", datasets=["keyed"], max_cycles=2)
    api.create_record("calibrations", key="converged", datasets=["keyed"])
    api.create_record("links", key="doubted", source="unconverged", target="converged")
    api.create_record("calibrations", key="pcm", datasets=["survey"], model="pcm", leave_out=["G07", "G10"])


def create_waves(api):
    """Create bank `reading`: a webhook, a wave that the policy approves, and one that it holds."""
    api.create_bank("reading", automatic=True, automatic_min_anchors=5, automatic_detectable_drift=1.0)
    api.create_record("webhooks", key="platform", url=WEBHOOK_URL, kinds=["reporting_scale.created"])
    api.upload_file("calibrations/import", "published", format_parameters(READING_ITEMS), D=1, exact=True)
    api.create_record("metrics", key="read", base="published")
    api.create_record("reporting-scales", key="points", metric="read@1", intercept=500, slope=100)
    for key, drift, status in (("automatic", {}, "approved"), ("held", {"R03": 1.2}, "proposed")):
        columns = simulate_columns(key, list_items("R", (1, 14)), person_count=900, drift=drift)
        api.upload_file("waves", key, format_wide(columns), metric="read")
        link = api.get_json(f"links/{key}")
        assert link["status"] == status, link["actions"]
    api.create_calibration("spare", simulate_columns("spare", READING_ITEMS))
    api.create_calibration("refit", simulate_columns("refit", READING_ITEMS), fixed="read")
    api.create_record("links", key="refit", source="refit", target="read")


def create_credentials(api):
    """Create people, tokens and sessions, and return their secrets."""
    for name in ("analyst@example.org", "invited@example.org", "disabled@example.org"):
        api.post_json("/v1/people", name=name)
        api.send_checked_request("PUT", f"/v1/banks/maths/members/{name}", json={"role": "analyst"})
    api.send_checked_request("PATCH", "/v1/people/disabled@example.org", json={"disabled": True})
    secret = api.send_checked_request("POST", "/v1/people/analyst@example.org/sign-in-link")["secret"]
    session = api.post_json("/v1/sign-in/link", secret=secret, password=PASSWORD)["token"]
    wrong_password = {"name": "disabled@example.org", "password": "an incorrect passphrase"}
    assert api.client.post("/v1/sign-in", json=wrong_password).status_code == 401
    personal = {"key": "personal", "roles": {"maths": "analyst"}, "expires_at": "2100-01-01T00:00:00Z"}
    tokens = {
        "session": session,
        "personal": api.send_checked_request("POST", "/v1/tokens", json=personal, token=session)["token"],
        "platform": api.post_json(
            "/v1/tokens", key="platform", roles={"maths": "reader", "reading": "admin"}
        )["token"],
        "revoked": api.post_json("/v1/tokens", key="revoked", roles={"maths": "reader"})["token"],
    }
    api.send_checked_request("DELETE", "/v1/tokens/revoked")
    return {
        "tokens": tokens,
        "invitation": api.send_checked_request("POST", "/v1/people/invited@example.org/sign-in-link")[
            "secret"
        ],
    }


def submit_queued_jobs(api):
    """Queue a job of every kind in bank `reading`, and cancel one. The workers must be stopped."""
    cancelled = api.post_json("calibrations", key="cancelled", datasets=["spare"])
    api.send_checked_request("POST", f"/v1/jobs/{cancelled['job']['id']}/cancel")
    designs = [{"item": "R01", "model": "2pl", "ncat": 2, "first_code": 0}]
    api.create_record("calibrations", key="queued", datasets=["spare"], designs=designs, priors="weak")
    api.create_record("calibrations", key="queued-fixed", datasets=["spare"], fixed="read")
    decisions = [{"item": "R02", "decision": "exclude", "reason": REASON}]
    api.create_record("links", key="queued", source="spare", target="read", decisions=decisions)
    api.record_decisions("refit", R04="exclude")
    columns = simulate_columns("queued-wave", READING_ITEMS, drift={"R05": 1.2})
    api.upload_file("waves", "queued-wave", format_wide(columns), metric="read")
    api.create_record(
        "networks", key="queued", calibrations=["published", "automatic", "spare"], target="published"
    )
    api.create_record("links/automatic/bootstraps", replicates=50, seed=2)
    api.create_record("audits", key="queued")
    api.create_record("reporting-scales", key="stanine", metric="read@1", intercept=5, slope=2)
