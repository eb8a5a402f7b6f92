"""From response files to a published release, over HTTP, with the rules that make the result trustworthy."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psycopg
import pytest

from scalebank.contract.audit import digest, verify
from tests.programme import Bank, Refused, drifted, pool, responses
from tests.servers import eventually


@pytest.fixture
def proposed(founded, items):
    """A wave whose true transformation is A = 1.2, B = 0.4, with one anchor drifted."""
    founded.calibrate("wave", responses(drifted(items[6:30], I10=0.8), 2, mean=0.4, sd=1.2))
    founded.link("wave")
    return founded


def test_the_whole_job(proposed, items):
    link = proposed.get("/links/wave")
    assert (link["source"], link["target"], link["status"], link["revision"]) == (
        "wave",
        "math@1",
        "proposed",
        1,
    )
    assert link["flagged"] == ["I10"]
    proposed.decide("wave", ["I10"], "exclude")
    before, approved = proposed.values(), proposed.approve("wave")
    assert (approved["A"], approved["B"]) == pytest.approx((1.2, 0.4), abs=0.09)

    after = proposed.values()
    assert {name: after[name] for name in before} == before, "anchors keep their bank values"
    np.testing.assert_allclose(
        [after[item.item]["b"] for item in items[20:30]], [i.b for i in items[20:30]], atol=0.25
    )
    scored = proposed.score({"I25": 1, "I26": 1, "I01": 1}, {"I25": 0, "I26": 0, "I01": 0})
    assert (scored["metric"], scored["release"]) == ("math@1", 2)
    assert scored["scores"][0]["theta"] > 0 > scored["scores"][1]["theta"]

    (occasion,) = proposed.get("/anchors/I10")["history"]
    assert (occasion["flagged"], occasion["decision"], occasion["drift"]) == (
        True,
        "exclude",
        pytest.approx(0.8, abs=0.2),
    )
    nodes = {node["scale"]: node for node in proposed.get("/graph")["nodes"]}
    assert (nodes["wave"]["chain_length"], nodes["wave"]["forms"], nodes["base"]["chain_length"]) == (
        1,
        ["wave"],
        0,
    )


def test_no_constants_go_without_their_scales(proposed):
    def pairs(node):
        children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
        for name, child in zip(node if isinstance(node, dict) else children, children, strict=True):
            if name != "error":
                yield from pairs(child)
        if isinstance(node, dict) and "A" in node:
            yield node

    found = list(
        pairs(
            [proposed.get("/links/wave"), proposed.get("/links"), proposed.events(), proposed.get("/metrics")]
        )
    )
    assert len(found) > 10
    assert all(f"theta[{p['target']}] = {p['A']:.10g} * theta[{p['source']}]" in p["equation"] for p in found)


def test_no_approved_route_is_an_error(proposed):
    for source, target in (("wave", "math"), ("math", "wave"), ("wave", "wave"), ("base", "wave")):
        with pytest.raises(Refused, match=r"404 no_route.*'wave' is not connected"):
            proposed.transformation(source, target)


def test_items_are_matched_by_identifier(founded, items):
    lines = [line.split(",") for line in responses(items[6:30], 2, mean=0.4).decode().splitlines()]
    founded.calibrate("plain", "\n".join(",".join(line) for line in lines).encode())
    founded.calibrate("reversed", "\n".join(",".join(line[::-1]) for line in lines).encode())
    plain, backwards = founded.link("plain"), founded.link("reversed")
    assert (backwards["A"], backwards["B"]) == pytest.approx((plain["A"], plain["B"]), abs=1e-4)


def test_flags_advise_and_people_decide(proposed):
    link = proposed.get("/links/wave")
    assert all(anchor["used"] for anchor in link["anchors"])
    assert link["without_flagged"]["B"] > link["B"] + 0.02
    with pytest.raises(Refused, match=r"409 undecided_flags.*'I10'"):
        proposed.approve("wave", override=True, reason="No reason overrides a flag.")
    with pytest.raises(Refused, match="422"):
        proposed.decide("wave", ["I10"], "exclude", reason=" ")

    kept = proposed.decide("wave", ["I10"], "keep")
    assert (kept["revision"], kept["B"]) == (2, link["B"])
    excluded = proposed.decide("wave", ["I10"], "exclude")
    assert (excluded["revision"], excluded["B"]) == (3, pytest.approx(link["without_flagged"]["B"]))
    assert proposed.decide("wave", ["I10"], "exclude")["revision"] == 3, "a repeat changes nothing"
    assert proposed.decide("wave", ["I11", "I12"], "exclude")["flagged"] == ["I10"]


def test_update_gives_the_bank_the_new_value(proposed):
    before = proposed.values()["I10"]
    link = proposed.decide("wave", ["I10"], "update")
    assert [item["item"] for item in link["consequence"]["updated"]] == ["I10"]
    proposed.approve("wave")
    assert proposed.values()["I10"] == link["consequence"]["updated"][0]
    assert proposed.values()["I10"]["b"][0] == pytest.approx(before["b"][0] + 0.8, abs=0.2)
    assert proposed.values(1)["I10"] == before


def test_approval_names_the_revision_that_was_seen(proposed):
    proposed.decide("wave", ["I10"], "exclude")
    with pytest.raises(Refused, match="409 stale_revision"):
        proposed.post("/links/wave/approve", revision=1)
    assert proposed.release()["release"] == 1


def test_a_renorming_makes_a_link_stale_and_a_refresh_keeps_its_decisions(proposed):
    before = proposed.decide("wave", ["I10"], "exclude")
    proposed.post(
        "/metrics/math/versions", source="math@1", target="math@2", A=2, B=1, reason="A wider unit."
    )
    proposed.post("/metrics/math/versions/2/activate")
    with pytest.raises(Refused, match=r"409 stale_link.*active metric version"):
        proposed.approve("wave")
    after = proposed.refresh("wave")
    assert (after["target"], after["revision"], after["undecided"]) == ("math@2", 3, [])
    assert (after["A"], after["B"]) == pytest.approx((2 * before["A"], 2 * before["B"] + 1))
    assert after["error"]["total"]["B"] == pytest.approx(2 * before["error"]["total"]["B"])
    assert proposed.refresh("wave")["revision"] == 3
    assert proposed.approve("wave")["release"] == 3


def at_once(server, bank, keys):
    revisions = [bank.get(f"/links/{key}")["revision"] for key in keys]
    clients = [server.client() for _ in keys]
    with psycopg.connect(server.database_url) as gate, ThreadPoolExecutor() as threads:
        gate.execute("SELECT FROM bank WHERE key = %s FOR UPDATE", [bank.key])
        sent = [
            threads.submit(client.post, bank.url(f"/links/{key}/approve"), json={"revision": revision})
            for client, key, revision in zip(clients, keys, revisions, strict=True)
        ]
        waiting = (
            "SELECT count(DISTINCT pid) FROM pg_locks WHERE NOT granted AND "
            "cardinality(pg_blocking_pids(pid)) > 0"
        )
        eventually(lambda: gate.execute(waiting).fetchone()[0] >= len(keys))
        gate.commit()
        return [answer.result() for answer in sent]


def test_one_link_approved_twice_at_once_makes_one_release(server, proposed):
    proposed.decide("wave", ["I10"], "exclude")
    answers = at_once(server, proposed, ["wave", "wave"])
    assert [answer.json()["release"] for answer in answers] == [2, 2]
    assert proposed.release()["release"] == 2
    assert len(proposed.events(kind="link.approved")) == 1


def test_of_two_links_with_the_same_new_items_approved_at_once_one_must_be_refreshed(server, proposed, items):
    proposed.decide("wave", ["I10"], "exclude")
    proposed.calibrate("rival", responses(items[6:30], 3))
    proposed.link("rival")
    answers = dict(zip(("wave", "rival"), at_once(server, proposed, ["wave", "rival"]), strict=True))
    winner, loser = sorted(answers, key=lambda key: answers[key].status_code)
    assert (answers[winner].status_code, answers[loser].json()["code"]) == (200, "stale_link")
    assert "'I20'" in answers[loser].json()["detail"]
    assert len(proposed.refresh(loser)["anchors"]) == 24
    assert proposed.values()["I25"]["calibration"] == winner


def test_approval_release_and_events_commit_together(server, proposed):
    proposed.decide("wave", ["I10"], "exclude")
    events = proposed.events()
    with psycopg.connect(server.database_url, autocommit=True) as database:
        (metric,) = database.execute(
            "SELECT m.id FROM metric m JOIN bank b ON b.id = bank_id WHERE b.key = %s", [proposed.key]
        ).fetchone()
        database.execute(f"ALTER TABLE route ADD CONSTRAINT fails CHECK (metric_id <> {metric}) NOT VALID")
        try:
            with pytest.raises(Refused, match="500"):
                proposed.approve("wave")
        finally:
            database.execute("ALTER TABLE route DROP CONSTRAINT fails")
    assert (proposed.get("/links/wave")["status"], proposed.release()["release"]) == ("proposed", 1)
    assert proposed.events() == events


def test_a_link_with_neither_end_connected_is_evidence_until_one_is(bank, items):
    bank.calibrate("old", responses(items[:20], 1))
    bank.calibrate("new", responses(items[5:25], 2, mean=0.5))
    link = bank.link("new", "old")
    assert link["consequence"]["purpose"] == "evidence"
    assert bank.approve("new")["release"] is None
    with pytest.raises(Refused, match="404 no_route"):
        bank.transformation("new", "old")
    bank.post("/metrics", key="math", base="new")
    assert len(bank.values()) == 25
    assert bank.transformation("old", "math")["B"] == pytest.approx(-link["B"] / link["A"])


@pytest.mark.parametrize(
    "table", ["release", "bank_value", "route", "link_revision", "link_anchor", "decision", "audit_event"]
)
def test_postgresql_refuses_to_change_history(server, history, table):
    with psycopg.connect(server.database_url, autocommit=True) as database:
        column = database.execute(f"SELECT * FROM {table} LIMIT 1").description[1].name
        for statement in (
            f"UPDATE {table} SET {column} = {column}",
            f"DELETE FROM {table}",
            f"TRUNCATE {table} CASCADE",
        ):
            with pytest.raises(psycopg.Error, match="append-only"):
                database.execute(statement)


@pytest.fixture(scope="module")
def history(api):
    bank, items = Bank(api), pool(30)
    bank.found(items[:20])
    bank.add_wave("wave", responses(drifted(items[6:30], I10=0.8), 2))
    return bank


def test_results_store_what_reproduces_them(history):
    checksum, provenance = history.get("/datasets/wave")["checksum"], history.get("/links/wave")["provenance"]
    assert provenance["source"]["datasets"] == {"wave": checksum}
    assert provenance["source"]["settings"]["model"] == "2pl"
    assert (provenance["settings"]["method"], provenance["target"]) == (
        "haebara",
        history.release(1)["content_hash"],
    )
    assert provenance["software"].startswith("scalebank ")
    release = history.release()
    hashed = {name: release[name] for name in ("items", "metric", "release")}
    assert release["content_hash"] == digest(
        hashed | {name: release["population"][name] for name in ("mean", "sd")}
    )


def test_the_audit_chain_verifies_offline_and_survives_erasure(history):
    kept = history.get("")["head"]
    release, calibration = history.release(), history.get("/calibrations/wave")
    assert history.post("/datasets/wave/erase", persons=["7"], reason="On request.")["erased_persons"] == 1
    assert history.post("/datasets/wave/erase", reason="Retention ended.")["erased_persons"] == 3000
    with pytest.raises(Refused, match="409 dataset_erased"):
        history.post("/calibrations", key="again", datasets=["wave"])
    assert (history.release(), history.get("/calibrations/wave")) == (release, calibration)
    lines = history.api.get(history.url("/audit/export")).text.splitlines()
    assert verify(lines, known_head=kept).head == history.get("")["head"]


def test_roles(server, proposed):
    reader, analyst = (proposed.acting_as(server, role) for role in ("reader", "analyst"))
    outsider = Bank(Bank(proposed.api).acting_as(server, "admin").api, proposed.key)
    with pytest.raises(Refused, match="401"):
        Bank(server.client(""), proposed.key).release()
    with pytest.raises(Refused, match="403"):
        outsider.release()
    assert reader.score({"I01": 1})["release"] == reader.release()["release"] == 1
    assert [edge["role"] for edge in reader.get("/graph")["edges"]] == ["definition"]
    with pytest.raises(Refused, match=r"403.*analyst"):
        reader.decide("wave", ["I10"], "exclude")
    analyst.decide("wave", ["I10"], "exclude")
    with pytest.raises(Refused, match=r"403.*admin"):
        analyst.approve("wave")
    assert proposed.acting_as(server, "admin").approve("wave")["release"] == 2
    assert server.url.startswith("http://127.0.0.1:")
