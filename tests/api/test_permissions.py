"""Who may call each route. A route that is not in the table fails the first test."""

import re

import pytest

from tests.programme import Bank, pool

# The least that each operation needs. "any" is any credential, and it shows only what the caller may see.
NEEDS = {
    "nothing": "health liveness sign_in_with_password sign_in_with_link",
    "any": "who_am_i list_banks list_tokens revoke_token sign_out change_password",
    "reader": """get_bank list_changes score score_file get_score_table get_transformation convert
        list_metrics get_metric list_releases get_release export_release compare_releases
        list_reporting_scales get_reporting_scale get_graph list_forms get_form equate get_curves
        simulate""",
    "analyst": """get_job cancel_job list_jobs list_events export_events upload_dataset list_datasets
        preview_dataset get_dataset submit_wave calibrate list_calibrations import_calibration create_scale
        get_calibration export_calibration propose_link list_links import_link get_link try_link decide
        refresh_link preview_withdrawal get_anchor suggest_anchors decide_eligibility report_exposure
        start_bootstrap list_bootstraps link_network get_network start_audit list_findings close_finding
        upsert_items list_items import_items get_item create_form replace_form get_link_report
        preview_activation preview_reporting_scale get_amendment list_withheld_items change_inclusions
        approve_amendment""",
    "admin": """change_policy erase_dataset find_persons erase_persons
        approve_link reject_link withdraw_link create_metric
        draft_version activate_version retire_version create_reporting_scale create_webhook list_webhooks
        get_webhook change_webhook rotate_webhook_secret redeliver_events
        remove_webhook list_deliveries list_members set_role remove_role create_token""",
    "operator": "create_bank create_person list_people change_person issue_sign_in_link prometheus_metrics",
}
NEED = {operation: need for need, operations in NEEDS.items() for operation in operations.split()}
RANKS = list(NEEDS)
QUERY = {
    "source": "base",
    "target": "math",
    "metric": "math",
    "since": 1,
    "from_form": "base",
    "to_form": "base",
}


@pytest.fixture(scope="module")
def description(api):
    return api.get("/openapi.json").json()


@pytest.fixture(scope="module")
def operations(description):
    paths = description["paths"].items()
    return {
        op["operationId"]: (method, path, op) for path, methods in paths for method, op in methods.items()
    }


@pytest.fixture(scope="module")
def bank(api):
    bank = Bank(api)
    bank.found(pool(10), persons=300)
    return bank


def example(description, operation):
    """The options that send the request's example from the API docs."""
    if "requestBody" not in operation:
        return {}
    ((media_type, content),) = operation["requestBody"]["content"].items()
    name = content["schema"].get("anyOf", [content["schema"]])[0]["$ref"].rpartition("/")[2]
    fields = dict(description["components"]["schemas"][name]["examples"][0])
    if media_type == "application/json":
        return {"json": fields}
    return {"files": {"file": ("file.csv", fields.pop("file"))}, "data": fields}


def call(client, bank, description, name, method, path, operation):
    job = bank.get("/jobs")["results"][-1]["id"]
    values = {
        "bank": bank.key,
        "id": job,
        "version": 1,
        "release": "latest",
        "key": "math" if "/metrics/" in path else "base",
    }
    url = re.sub(r"\{(\w+)\}", lambda part: str(values.get(part[1], "nobody")), path)
    required = [
        each["name"] for each in operation.get("parameters", ()) if each["in"] == "query" and each["required"]
    ]
    options = example(description, operation)
    # The examples that would reach outside this bank are pointed back at it, or at nothing.
    inside = {
        "create_token": {"key": bank.key, "roles": {bank.key: "reader"}},
        "create_webhook": {"url": "http://localhost/"},
    }
    if name in inside:
        options["json"] |= inside[name]
    return client.request(method, url, params={each: QUERY[each] for each in required}, **options)


def test_every_route_is_in_the_table(operations):
    assert set(operations) == set(NEED)


@pytest.mark.parametrize("caller", ["nothing", "another bank's admin", "reader", "analyst", "admin"])
def test_each_route_admits_exactly_those_whom_the_table_names(server, bank, description, operations, caller):
    if caller == "nothing":
        client, rank = server.client(""), 0
    elif caller in RANKS:
        client, rank = bank.acting_as(server, caller).api, RANKS.index(caller)
    else:
        client, rank = Bank(bank.api).acting_as(server, "admin").api, RANKS.index("any")
    wrong = {}
    for name, route in operations.items():
        before, answer = bank.get("")["head"], call(client, bank, description, name, *route)
        code = answer.json()["code"] if answer.status_code >= 400 else None
        refused = code in ("missing_token", "forbidden", "job_not_found")
        if RANKS.index(NEED[name]) > rank:
            right = refused and bank.get("")["head"] == before
        else:
            right = (
                answer.status_code < 500
                and code != "invalid_request"
                and (not refused or NEED[name] == "any")
            )
        if not right:
            wrong[name] = (answer.status_code, code)
    assert wrong == {}
