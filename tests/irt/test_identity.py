"""The expected keys were computed by version 0.1.0, on Python 3.11."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scalebank import files, irt
from scalebank.contract.files import ParameterOptions
from scalebank.irt.identity import compute_key, encode_value


@pytest.mark.parametrize(
    ("method", "expected"), [("haebara", "a8a95bae8d55c602e7a3e690"), ("IHA2", "5156d895affe90d2de7ec081")]
)
def test_anchor_sources_keep_their_keys(method, expected):
    names = ["a", "it's", "q\"'", "é\u200b\\", "中\t"]
    source = [irt.Item(name, "2pl", 1 + n / 7, (n / 3 - 1,)) for n, name in enumerate(names)]
    target = [irt.Item(i.item, "2pl", i.a * 1.1, (i.b[0] + 0.1 * (-1) ** n,)) for n, i in enumerate(source)]
    link = irt.link(
        source=irt.Parameters.of(source, scale="s", exact=True),
        target=irt.Parameters.of(target, scale="t", exact=True),
        testlets={"a": "T"},
        options=irt.LinkOptions(method=method),
    )
    keys = [source.key for source in link.transformation.uncertainty.loadings]
    assert keys == ["testlet T", *(f"item {name}" for name in names[1:]), expected]


def test_sample_keeps_its_name():
    responses = irt.Responses.from_array(np.array([[0, 1], [1, 1], [0, 0]]), items=["a", "it's"])
    assert responses.sample_name() == "fd7ebd8225b693ff4a5ac0b4"


def test_declared_standard_errors_keep_their_key():
    content = b"item,model,a,b\nI1,2pl,1.25,-0.5\nI2,2pl,0.8,1e-7\n"
    parameters = files.read_parameters(content, "p.csv", ParameterOptions(se_a=0.1, se_b=0.2, D=1), scale="x")
    assert [source.key for source in parameters.uncertainty.loadings] == ["52ce73daee295a33792290b5"]


def test_imported_covariance_has_one_factor_whatever_the_signs_of_its_eigenvectors(monkeypatch):
    covariance = np.cov(np.random.default_rng(0).normal(size=(4, 9)))
    first = irt.Uncertainty.from_covariance(covariance)
    decompose = np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda matrix: (decompose(matrix)[0], -decompose(matrix)[1]))
    difference = first + irt.Uncertainty.from_covariance(covariance).scaled(-np.ones(4))
    assert difference.standard_errors == pytest.approx(np.zeros(4), abs=1e-12)
    assert first.covariance == pytest.approx(covariance)


def test_key_does_not_depend_on_the_interpreters_unicode_version():
    every_character = "".join(map(chr, range(0x110000)))
    assert compute_key(every_character) == "69af9112f202c7c8db418a9a"


# `repr` follows the interpreter's Unicode version, and no version changes the characters of Latin-1.
TEXTS = st.text(st.characters(codec="latin-1"))
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.recursive(SCALARS, lambda values: st.lists(values) | st.lists(values).map(tuple), max_leaves=6))
def test_encoding_is_the_literal_syntax_that_version_1_hashed(value):
    assert encode_value(value) == repr(value)


def test_object_without_an_encoding_is_rejected():
    with pytest.raises(TypeError):
        encode_value(irt.Group())
