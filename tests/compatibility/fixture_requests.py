"""The requests whose responses the generator records after it has written the database."""

from tests.compatibility import fixture_banks
from tests.compatibility.recorder import REASON, format_wide, list_items, simulate_columns

BANKS = ("maths", "ratings", "reading")


def record_reads(api, tokens):
    """Record read-only requests. Section `stored` is compared exactly, `recomputed` with a tolerance."""
    with api.record_section("audit"):
        for api.bank in BANKS:
            api.list_records("audit")
            api.list_records("changes")
            api.get_json("audit/export")
    recomputed = []
    with api.record_section("stored"):
        for path in ("/v1/banks", "/v1/people", "/v1/tokens"):
            api.list_records(path)
        for token in tokens.values():
            api.record_exchange({"method": "GET", "path": "/v1/me", "token": token})
        for api.bank in BANKS:
            recomputed += [(api.bank, *request) for request in _read_stored_records(api)]
    with api.record_section("recomputed"):
        for bank, path, params in recomputed:
            api.record_exchange({"method": "GET", "path": f"/v1/banks/{bank}/{path}", "params": params})
        _read_scores(api)


def _read_stored_records(api):
    """Read every record of a bank, and yield `(path, params)` for each result that is derived from one."""
    api.get_json("")
    for path in ("members", "findings", "jobs", "items"):
        api.list_records(path)
    for path in ("datasets", "forms", "reporting-scales"):
        for record in api.list_records(path):
            api.get_json(f"{path}/{record['key']}")
    for webhook in api.list_records("webhooks"):
        api.list_records(f"webhooks/{webhook['key']}/deliveries")
    for item in {
        "maths": ["M01", "M03", "M06", "M14", "M21", "M22", "M33"],
        "ratings": ["G07", "K01", "U01"],
    }.get(api.bank, ["R03"]):
        api.get_json(f"items/{item}")
        api.get_json(f"anchors/{item}")
    if api.bank == "maths":
        api.get_json("networks/waves")
    for link in api.list_records("links"):
        api.get_json(f"links/{link['key']}")
        api.list_records(f"links/{link['key']}/bootstraps")
        if link["status"] == "approved":
            yield f"links/{link['key']}/dependants", {}
    calibrations = [record["key"] for record in api.list_records("calibrations")]
    for key in calibrations:
        api.record_exchange({"method": "GET", "path": f"/v1/banks/{api.bank}/calibrations/{key}"})
        yield f"calibrations/{key}/export", {"format": "json"}
    for metric in api.list_records("metrics"):
        path = f"metrics/{metric['key']}"
        api.get_json(path)
        for number in range(1, len(api.list_records(f"{path}/releases")) + 1):
            api.get_json(f"{path}/releases/{number}")
            if number > 1:
                yield f"{path}/releases/{number}/difference", {"since": number - 1}
        yield f"{path}/releases/latest/export", {"format": "json"}
        yield "anchor-suggestion", {"metric": metric["key"], "count": 3}
        for key in calibrations:
            yield "transformation", {"source": key, "target": metric["key"]}
    yield "graph", {}


def _read_scores(api):
    def create_patterns(items, **options):
        columns = simulate_columns("scored", items, person_count=6, **options)
        first_code = 1 if options else 0
        return [
            {"person": person, "responses": {item: columns[item][row] + first_code for item in items}}
            for row, person in enumerate(columns["person"])
        ]

    api.bank = "maths"
    persons = create_patterns(list_items("M", (1, 27)))
    for method in ("eap", "map", "ml", "wle"):
        api.post_json("scores", metric="math", method=method, reporting_scale="T@1", persons=persons)
    api.post_json(
        "scores",
        metric="math",
        release=2,
        reporting_scale="T",
        persons=create_patterns(list_items("M", (1, 17))),
    )
    api.get_json("forms/base-form/score-table", metric="math", reporting_scale="T")
    api.get_json("equating", metric="math", from_form="wave-1", to_form="base-form")
    for source, target in (("wave-3", "wave-1"), ("fixed", "wave-2"), ("math@1", "math@3"), ("distant", "T")):
        api.post_json("conversions", source=source, target=target, values=[-1, 0, 1.5])
    api.get_json("transformation", source="wave-3", target="math@1", release=4)
    api.post_json("links/proposed/trial", exclude=["M12"])
    api.bank = "ratings"
    persons = create_patterns(list_items("G", (1, 8)), offsets=fixture_banks.RATING_OFFSETS)
    api.post_json("scores", metric="mood", persons=persons)
    uncoded = {"metric": "assumed", "persons": [{"person": "p1", "responses": {"U01": 1, "U02": 2}}]}
    assert (
        api.record_exchange({"method": "POST", "path": "/v1/banks/ratings/scores", "json": uncoded})["status"]
        == 422
    )


_CHANGED_FIELDS = {
    "banks": {"title": "Another title"},
    "forms": {"items": ["M01", "M02"]},
    "calibrations": {"tolerance": 0.0005},
    "metrics": {"exclude": ["M01"], "reason": REASON},
    "versions": {"standard": None, "A": 3.0, "B": 1.0},
    "reporting-scales": {"intercept": 51},
    "links": {"points": 31},
    "import": {"B": 0.123},
    "networks": {"points": 31},
    "exposure": {"persons": {"M04": 1}},
    "webhooks": {"kinds": ["link.held"]},
}


def record_retries(api):
    """Record each stored request again, and then with other content under the same key."""
    with api.record_section("retries"):
        for request in api.stored_requests:
            response = api.record_exchange(request)
            assert response["status"] < 300, (request, response)
    with api.record_section("conflicts"):
        for request in api.stored_requests:
            for changed in _change_content(request, api.input_files):
                response = api.record_exchange(changed)
                assert response["status"] == 409, (changed, response)


def _change_content(request, input_files):
    endpoint = request["path"].rsplit("/", 1)[1]
    if "files" not in request:
        if endpoint in _CHANGED_FIELDS:
            yield request | {"json": request["json"] | _CHANGED_FIELDS[endpoint]}
        return
    option = {"import": {"encoding": "utf-8"}, "waves": {"model": "1pl"}, "datasets": {"occasion": "1999"}}
    yield request | {"data": request["data"] | option[endpoint]}
    name = request["files"]["file"]
    if name.endswith(".csv") and "covariance" not in request["files"]:
        input_files[f"shortened-{name}"] = "".join(input_files[name].splitlines(keepends=True)[:-1])
        yield request | {"files": {"file": f"shortened-{name}"}}


def record_continuation(api, saved_calibration):
    """Record further work on the database. The tests replay these sections in this order."""
    exported_calibration = api.client.get("/v1/banks/maths/calibrations/base/export?format=json").text
    api.bank = "reading"
    unfinished = [job["id"] for job in api.list_records("jobs") if job["finished_at"] is None]
    with api.record_section("queued_jobs"):
        for job_id in sorted(unfinished):
            assert api.get_json(f"/v1/jobs/{job_id}", wait=100)["status"] == "succeeded"
        for key in ("queued", "queued-fixed", "queued-wave"):
            api.get_json(f"calibrations/{key}")
        for key in ("queued", "refit", "queued-wave", "held/bootstraps", "automatic/bootstraps"):
            api.get_json(f"links/{key}")
        api.get_json("networks/queued")

    api.bank = "maths"
    with api.record_section("new_audit"):
        api.post_json("audits", key="second")
        api.list_records("findings")
    with api.record_section("approval"):
        api.approve_link("proposed")
        api.get_json("metrics/math/releases/latest")
        api.get_json("transformation", source="proposed", target="wave-3")
    with api.record_section("new_wave"):
        columns = simulate_columns("new-wave", list_items("M", (9, 13), (16, 19), (23, 29), (41, 45)))
        api.upload_file("waves", "new-wave", format_wide(columns), metric="math")
        api.approve_link("new-wave")
        api.get_json("metrics/math/releases/latest")
        api.get_json("graph")
    with api.record_section("shared_persons"):
        api.upload_file("calibrations/import", "exported", exported_calibration)
        api.create_calibration("base-again", fixture_banks.simulate_base(), priors="weak")
        api.post_json("calibrations", key="base-refitted", datasets=["base"], priors="weak")
        for source in ("base-again", "base-refitted"):
            for target in ("exported", "base"):
                api.post_json("links", key=f"{source}-{target}", source=source, target=target)
                api.get_json(f"links/{source}-{target}")
    with api.record_section("stored_responses"):
        for key in ("long", "partly-erased", "regions"):
            api.post_json("calibrations", key=f"{key}-again", datasets=[key], model="1pl")
            api.get_json(f"calibrations/{key}-again")
    with api.record_section("refresh_and_withdrawal"):
        api.post_json("links/returned/refresh")
        api.post_json(
            "links/wave-3/withdraw", revision=api.get_json("links/wave-3")["revision"], reason=REASON
        )
        api.get_json("metrics/math/releases/latest")

    with api.record_section("repeated_import"):
        api.upload_file("calibrations/import", "saved-again", saved_calibration)
        api.post_json("links", key="saved-pair", source="saved-again", target="saved")
        api.get_json("links/saved-pair")
        api.bank = "ratings"
        table = api.input_files["ratings-standard-errors.csv"]
        api.upload_file(
            "calibrations/import", "repeated", table, model="grm", D=1, first_code=1, se_a=0.08, se_b=0.06
        )
        api.post_json("links", key="repeated-pair", source="repeated", target="standard-errors")
        api.get_json("links/repeated-pair")
        api.create_approved_link("repeated", "repeated", "mood")
        api.get_json("transformation", source="repeated", target="survey")
