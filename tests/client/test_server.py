"""The client against a real server."""

import io
import re
import secrets
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import httpx
import pandas as pd
import polars as pl
import pytest

from scalebank import errors, files, irt
from scalebank.client import Client
from scalebank.contract import audit
from scalebank.contract.review import NewLink
from tests import manual, programme
from tests.cli.running import run
from tests.servers import eventually, serving

ITEMS = programme.pool(16)
NAMES = [item.item for item in ITEMS]


def unique(prefix):
    return f"{prefix}-{secrets.token_hex(4)}"


class Recording(httpx.HTTPTransport):
    def __init__(self):
        super().__init__()
        self.answered = set()

    def handle_request(self, request):
        response = super().handle_request(request)
        if response.status_code < 400:
            self.answered.add((request.method, request.url.path, response.status_code))
        return response


@pytest.fixture(scope="module")
def server(new_database, tmp_path_factory):
    """One of its own, which may send webhooks to this machine."""
    folder = tmp_path_factory.mktemp("client")
    with new_database() as url, serving(folder, database_url=url, allow_private_webhooks=1) as server:
        yield server


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            self.server.received = {"body": body, "headers": dict(self.headers)}
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.url = f"http://127.0.0.1:{listener.server_port}/"
        Thread(target=listener.serve_forever, args=[0.05], daemon=True).start()
        yield listener
        listener.shutdown()


@pytest.fixture
def bank(server):
    with Client(server.url, server.token) as client:
        yield client.create_bank(unique("client"))


def publish(bank, items=ITEMS):
    bank.calibrations.upload(programme.parameters(items), key="base", exact=True)
    return bank.metrics.create(key="math", base="base")


def test_every_operation_of_the_api_has_a_method_that_works(server, receiver):
    wire = Recording()
    with Client(server.url, server.token, transport=wire) as client:
        bank = client.create_bank(unique("client"), "Simulated")
        for step in (_set_up, _link, _analyse, _report, _audit, _undo, _amend):
            step(bank)
        _operate(client, bank)
        _notify(bank, receiver)
        _sign_in(client, bank, Client(server.url, "", transport=wire))
    with server.client("") as anyone:
        schema = anyone.get("/openapi.json").json()
    unused = [
        f"{method} {path}"
        for path, operations in schema["paths"].items()
        for method in map(str.upper, operations)
        if not any(
            method == used and re.fullmatch(re.sub(r"\{.*?\}", "[^/]+", path), address)
            for used, address, _ in wire.answered
        )
    ]
    assert not unused
    assert 304 in {status for *_, status in wire.answered}


def _set_up(bank):
    assert bank.change_policy(min_anchors=4).min_anchors == 4
    assert bank.change_policy(max_exposure=5000).min_anchors == bank.get().policy.min_anchors == 4
    assert bank.items.upload(b"item,content\nI00,algebra\nI01,algebra\n").created == ["I00", "I01"]
    assert bank.items.upsert([{"item": "I01", "testlet": "T1"}]).updated == ["I01"]
    assert bank.items.get("I01").content == "algebra"
    assert publish(bank, ITEMS[:12]).metric == "math@1"
    assert [item.item for item in bank.items.list(limit=5)] == NAMES[:12]
    bank.forms.create("short", NAMES[:3])
    assert bank.forms.replace("short", NAMES[:5]) == bank.forms.get("short")
    assert [form.key for form in bank.forms.list()] == ["short"]


def _link(bank):
    autumn = programme.responses(programme.drifted(ITEMS[2:], I05=0.9), seed=2, mean=0.4, persons=1500)
    assert bank.datasets.preview(autumn).new_items == NAMES[12:]
    assert [bank.datasets.upload(autumn, key="autumn")] == list(bank.datasets.list())
    assert bank.calibrations.start(key="autumn", datasets=["autumn"]).wait(timeout=60).converged
    assert {each.key for each in bank.calibrations.list()} == {"base", "autumn"}
    link = bank.links.propose(NewLink(key="autumn", source="autumn", target="math")).wait()
    assert link.flagged == ["I05"]
    tried = bank.links.trial("autumn", exclude=["I05"])
    decided = bank.links.decide("autumn", [{"item": "I05", "decision": "exclude", "reason": "Leaked."}])
    assert decided.B == pytest.approx(tried.B) == pytest.approx(0.4, abs=0.1)
    assert b"I05" in bank.links.report("autumn").data
    assert bank.links.approve("autumn", revision=bank.links.refresh("autumn").revision).release == 2
    winter = bank.wave(
        programme.responses(ITEMS[6:], seed=3, persons=500), key="winter", metric="math"
    ).wait()
    assert [link.key for link in bank.links.list(status="proposed")] == ["winter"]
    assert bank.links.reject("winter", revision=winter.revision).status == "rejected"
    bank.calibrations.create_scale("past")
    assert bank.links.state(key="past", source="past", target="math", A=2, B=1, exact=True).A == 2


def _analyse(bank):
    assert bank.links.bootstrap("autumn", replicates=20).wait().replicates == 20
    network = bank.networks.start(key="all", calibrations=["autumn", "winter"], target="autumn").wait()
    assert [form.source for form in network.forms] == ["winter"]
    assert bank.anchors.get("I05").history[0].decision == "exclude"
    assert len(bank.anchors.suggest(metric="math", count=4).anchors) == 4
    assert bank.anchors.set_eligible(["I05"], False, reason="Leaked.").updated == ["I05"]
    assert bank.graph().isolated == ["winter", "past"]
    assert len(bank.curves(scale="math", points=5).theta) == 5
    assert b'"autumn"' in bank.calibrations.export("autumn").data


def _report(bank):
    bank.reporting_scales.create(key="T", metric="math", intercept=50, slope=10)
    assert bank.reporting_scales.preview(key="T", version=2, metric="math", intercept=0, slope=1).moves_scores
    assert [bank.reporting_scales.get("T@1")] == list(bank.reporting_scales.list())
    person = {"person": "p", "responses": {"I00": 1, "I01": None}}
    assert bank.score(metric="math", reporting_scale="T", persons=[person]).scores[0].reported > 50
    assert len(bank.score_file(bank.simulate(scale="math", persons=7), metric="math").scores) == 7
    assert len(bank.score_table("short", metric="math").table) == 6
    assert len(bank.equate(metric="math", from_form="short", to_form="autumn").table) == 6
    bank.metrics.draft("math", source="math@1", target="math@2", A=2, B=1, reason="New norms.")
    assert bank.releases.get("math") is bank.releases.get("math", 2)
    assert bank.metrics.preview_activation("math", 2).moves_scores
    assert bank.metrics.activate("math", 2).release == bank.releases.get("math").release == 3
    assert (
        bank.metrics.retire("math", 1, reason="Old.") == bank.metrics.get("math") == next(bank.metrics.list())
    )
    assert bank.transformation(source="math@1", target="math").A == 2
    assert bank.convert(source="math@1", target="math@2", values=[3]).values[0].target == 7
    assert [each.release for each in bank.releases.list("math")] == [3, 2, 1]
    assert [item.item for item in bank.releases.difference("math", 2, since=1).added] == NAMES[12:]
    assert bank.releases.export("math", 2, format="xlsx").name.endswith("release-2.xlsx")


def _audit(bank):
    assert bank.anchors.report_exposure("may", {"I00": 9000}).items == 1
    [finding] = [each for each in bank.audit.start("now").wait() if each.subject == "I00"]
    assert bank.audit.close(finding.id, reason="Retired.").status == "closed"
    head = audit.verify(bank.audit.export().data.splitlines(), bank.get().head)
    assert [event.sequence for event in bank.audit.events(limit=7)] == list(range(1, head.events + 1))
    batches = list(bank.changes(limit=3))
    assert [change for batch in batches for change in batch.results] == next(bank.changes()).results
    assert [batch.results for batch in bank.changes(batches[-1].cursor)] == [[]]


def _amend(bank):
    assert bank.items.upsert([{"item": "I00", "status": "draft"}]).pending_amendments == ["math"]
    fingerprint = bank.amendments.get("math", ["I00"]).fingerprint
    assert bank.amendments.approve("math", fingerprint=fingerprint, reason="Unfinished.").n_items == 11
    assert [entry.item for entry in bank.amendments.list_withheld_items("math")] == ["I00"]
    bank.items.upsert([{"item": "I00", "status": "active"}])
    assert (
        bank.amendments.include_items("math", items=["I00"], reason="Finished.").changes[0].after == "active"
    )


def _undo(bank):
    preview = bank.links.dependants("autumn")
    assert preview.removed == NAMES[12:]
    assert bank.links.withdraw("autumn", revision=preview.revision).status == "withdrawn"
    assert bank.releases.get("math", 3).withdrawn == ["autumn"]
    assert "winter" in [match.dataset for match in bank.persons.search(persons=["1"]).datasets]
    (match,) = bank.persons.erase(persons=["1"], datasets=["winter"], reason="Requested.").datasets
    assert (match.dataset, match.persons) == ("winter", ["1"])
    assert (
        bank.datasets.erase("winter", reason="Expired.").erased_persons
        == bank.datasets.get("winter").n_persons
    )


def _operate(client, bank):
    client.check_health()
    client.check_health(database=False)
    assert "scalebank_workers" in client.prometheus_metrics()
    assert bank.key in [each.key for each in client.banks()]
    pending = bank.links.propose(key="again", source="autumn", target="base")
    assert pending.wait().key == "again"
    long = bank.links.bootstrap("again", replicates=10_000)
    assert client.jobs.cancel(long.job.id) == client.jobs.get(long.job.id) == next(bank.jobs("cancelled"))
    token = client.tokens.create(key=unique("token"), roles={bank.key: "reader"})
    assert token.token not in repr(token)
    assert token.key in [each.key for each in client.tokens.list()]
    assert client.tokens.revoke(token.key).revoked_at


def _notify(bank, receiver):
    secret = bank.webhooks.create(key="hook", url=receiver.url, kinds=["link.rejected"]).secret
    assert [each.key for each in bank.webhooks.list()] == ["hook"]
    bank.links.reject("again", revision=1)
    assert eventually(lambda: list(bank.webhooks.deliveries("hook")))[0].delivered
    [example] = [text for language, text in manual.blocks("platforms.md") if language == "python"]
    exec(example, names := {"secret": secret, **receiver.received})
    assert (names["change"]["kind"], names["change"]["subject"]) == ("link.rejected", "again")
    assert bank.webhooks.redeliver("hook", names["change"]["sequence"]).sequences
    assert bank.webhooks.rotate_secret("hook").secret != secret
    assert bank.webhooks.set_enabled("hook", False).status == bank.webhooks.get("hook").status == "disabled"
    bank.webhooks.remove("hook")


def _sign_in(operator, bank, client):
    name = operator.people.create(f"{unique('first.last')}+x@example.org").name
    assert [bank.members.set(name, "analyst")] == list(bank.members.list())
    client.sign_in_with_link(operator.people.issue_link(name).secret, "the first password")
    client.change_password("the first password", "the second password")
    client.sign_out()
    session = client.sign_in(name, "the second password")
    assert session.token not in repr(session)
    assert client.me().roles == {bank.key: "analyst"}
    bank.members.remove(name)
    assert operator.people.change(name, disabled=True) in list(operator.people.list())


def test_any_identifier_reaches_its_own_item(bank):
    names = ["a/b", "a%2Fb", "a", ".", "..", "../a", "a/../b", "/a/", "a?b=1", "a#b", "100%", "a b+c", "Ä\\é"]
    bank.items.upsert({"item": name} for name in names)
    assert [bank.items.get(name).item for name in names] == names
    assert [bank.anchors.get(name).item for name in names] == names


def test_files_and_frames_are_read_alike_here_and_by_the_library(bank, tmp_path):
    publish(bank)
    text = "person,I00,I01,I02\nx,1,,0\n007,0,1,\nz,1,1,1\n"
    (path := tmp_path / "répondants.csv").write_text(text)
    frame = pd.read_csv(path, dtype={"person": str})
    frames = [
        frame,
        frame.convert_dtypes(),
        frame.set_axis([7, 3, 5]),
        pl.read_csv(path),
        pl.read_csv(path).with_columns(pl.col("I01").cast(float).fill_null(float("nan"))),
    ]
    indexed = [frame.set_index("person"), frame.set_index("person").rename_axis(None)]
    expected = bank.score_file(path, metric="math").scores
    assert [(score.person, score.answered) for score in expected] == [("x", 2), ("007", 2), ("z", 3)]
    for source in [str(path), text.encode(), io.BytesIO(text.encode()), *frames, *indexed]:
        assert bank.score_file(source, metric="math").scores == expected
    parameters = files.read_parameters(programme.parameters(ITEMS), "bank.csv", scale="math")
    for each in frames:
        assert irt.score(each, parameters).theta == pytest.approx([score.theta for score in expected])


def test_a_failed_job_raises_its_problem(bank):
    publish(bank)
    bank.calibrations.upload(programme.parameters(ITEMS[:2]), key="two", exact=True)
    with pytest.raises(errors.Refusal) as caught:
        bank.links.propose(key="two", source="two", target="math").wait()
    assert caught.value.code == "too_few_anchors"


def test_a_reason_alone_overrides_no_limit(bank):
    publish(bank)
    bank.calibrations.create_scale("past")
    bank.links.state(key="past", source="past", target="math", A=1, B=0)
    with pytest.raises(errors.Conflict, match="error budget"):
        bank.links.approve("past", revision=1, reason="Looks fine.")
    approved = bank.links.approve("past", revision=1, reason="It is all we have.", override=True)
    assert approved.actions[-1].overridden == ["error_budget_exceeded"]


def test_a_misspelt_field_is_refused_before_it_is_sent(bank):
    with pytest.raises(errors.Refusal, match="`mising`"):
        bank.datasets.upload(b"person,I1\n1,9\n", key="spring", mising=[9])


def test_the_webhook_commands(server, bank, receiver, monkeypatch):
    for name, value in {"URL": server.url, "TOKEN": server.token, "BANK": bank.key}.items():
        monkeypatch.setenv(f"SCALEBANK_{name}", value)
    created = run("webhooks", "create", "hook", "--url", receiver.url, "--kinds", "release.published")
    assert re.fullmatch(r"whsec_\S+\n", created.out)
    assert receiver.url in run("webhooks", "list").out
    publish(bank)
    eventually(lambda: "HTTP 204" in run("webhooks", "deliveries", "hook").out)
    assert run("webhooks", "remove", "hook").code == 0
    assert not list(bank.webhooks.list())
