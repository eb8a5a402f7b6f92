"""A simulated testing programme, and a bank driven over HTTP as a platform would drive it."""

import secrets
from dataclasses import replace

import numpy as np

from scalebank import files, irt


def pool(count, seed=0, model="2pl", prefix="I"):
    rng, items = np.random.default_rng(seed), []
    for number in range(count):
        a, b = 1.0 if model == "rasch" else rng.uniform(1.0, 2.0), rng.uniform(-1.2, 1.2)
        items.append(
            irt.Item(f"{prefix}{number:02}", model, a, (b - 1, b, b + 1) if model == "grm" else (b,))
        )
    return items


def drifted(items, **shifts):
    return [replace(item, b=tuple(b + shifts.get(item.item, 0) for b in item.b)) for item in items]


def responses(items, seed, mean=0.0, sd=1.0, persons=3000):
    rng = np.random.default_rng(seed)
    return files.write_responses(irt.simulate(items, rng.normal(mean, sd, persons), rng=rng))


def parameters(items):
    rows = [
        f"{item.item},{item.model},{item.ncat},{item.a!r},{item.c!r},{','.join(map(repr, item.b))}"
        for item in items
    ]
    steps = ",".join(f"b{k}" for k in range(1, items[0].ncat))
    return "\n".join([f"item,model,ncat,a,c,{steps}", *rows]).encode()


class Refused(Exception):
    def __init__(self, response):
        super().__init__(f"{response.status_code} {response.json()['code']}: {response.json()['detail']}")


class Bank:
    """Each method returns the answer's JSON, and raises `Refused` with status, code and message."""

    def __init__(self, api, key=None):
        self.api, self.key = api, key or f"bank-{secrets.token_hex(4)}"
        if key is None:
            assert api.post("/v1/banks", json={"key": self.key}).status_code == 201

    def url(self, path):
        return f"/v1/banks/{self.key}{path}"

    def send(self, method, path, **options):
        response = self.api.request(method, self.url(path), **options)
        if not response.is_success:
            raise Refused(response)
        return response.json() if response.content else None

    def get(self, path, **query):
        return self.send("GET", path, params=query)

    def post(self, path, /, **body):
        return self.send("POST", path, json=body)

    def form(self, path, content, filename="file.csv", **fields):
        return self.send("POST", path, data=fields, files={"file": (filename, content)})

    def policy(self, **settings):
        return self.send("PATCH", "/policy", json=settings)

    def ended(self, accepted):
        return self.api.get(f"/v1/jobs/{accepted['job']['id']}", params={"wait": 60}).json()

    def finish(self, accepted):
        job = self.ended(accepted)
        assert job["status"] == "succeeded", job["error"]

    def calibrate(self, key, content, model="2pl", **options):
        self.form("/datasets", content, key=key)
        self.finish(self.post("/calibrations", key=key, datasets=[key], model=model, **options))
        return self.get(f"/calibrations/{key}")

    def found(self, items, seed=1, key="base", persons=3000, **options):
        """A metric `math` on a first wave."""
        self.calibrate(key, responses(items, seed, persons=persons), **options)
        return self.post("/metrics", key="math", base=key)

    def import_items(self, key, items, **options):
        """Import the parameters of `items` as an exact calibration."""
        return self.form("/calibrations/import", parameters(items), key=key, exact="true", **options)

    def set_status(self, status, *names):
        """Set the status, and leave it pending."""
        changes = [{"item": name, "status": status} for name in names]
        return self.post("/items", items=changes, defer_publication=True)

    def approve_amendment(self):
        fingerprint = self.get("/metrics/math/amendment")["fingerprint"]
        return self.post("/metrics/math/amendment/approve", fingerprint=fingerprint, reason="As reviewed.")

    def link(self, source, target="math", key=None, **options):
        self.finish(self.post("/links", key=key or source, source=source, target=target, **options))
        return self.get(f"/links/{key or source}")

    def decide(self, key, items, decision, reason="As reviewed."):
        decisions = [{"item": item, "decision": decision, "reason": reason} for item in items]
        return self.settled(key, self.post(f"/links/{key}/decisions", decisions=decisions))

    def refresh(self, key):
        return self.settled(key, self.send("POST", f"/links/{key}/refresh"))

    def settled(self, key, answer):
        if "job" not in answer:
            return answer
        self.finish(answer)
        return self.get(f"/links/{key}")

    def approve(self, key, **options):
        return self.post(f"/links/{key}/approve", revision=self.get(f"/links/{key}")["revision"], **options)

    def add_wave(self, key, content, model="2pl"):
        """Calibrate, link, exclude what is flagged, and approve."""
        self.calibrate(key, content, model)
        if flagged := self.link(key)["flagged"]:
            self.decide(key, flagged, "exclude")
        return self.approve(key)

    def release(self, number="latest"):
        return self.get(f"/metrics/math/releases/{number}")

    def values(self, number="latest"):
        return {item["item"]: item for item in self.release(number)["items"]}

    def transformation(self, source, target, **query):
        return self.get("/transformation", source=source, target=target, **query)

    def score(self, *patterns, metric="math", **options):
        persons = [{"person": f"p{row}", "responses": pattern} for row, pattern in enumerate(patterns)]
        return self.post("/scores", metric=metric, persons=persons, **options)

    def events(self, **query):
        return self.get("/audit", limit=1000, **query)["results"]

    def acting_as(self, server, role):
        """The same bank, through a new token with that role."""
        made = self.api.post(
            "/v1/tokens", json={"key": f"{role}-{secrets.token_hex(4)}", "roles": {self.key: role}}
        )
        return Bank(server.client(made.json()["token"]), self.key)
