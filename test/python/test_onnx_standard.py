"""The tests of ops that come with ONNX: a sample of them, or with TENON_TEST_LONG all."""

import os
import warnings

import numpy
import onnx
import pytest
import tenon
import tenon.onnx
from checks import TARGET
from onnx.backend.test.loader import load_model_tests
from onnx.reference import ReferenceEvaluator
from tenon.onnx import schemas, table

EVERY = 1 if "TENON_TEST_LONG" in os.environ else 10 if TARGET == "cpu" else 40
#: They draw random numbers, or train.
LEFT_OUT = ("bernoulli", "random", "multinomial", "training", "adagrad", "adam", "momentum")
LACKING = {
    *("DequantizePacked", "ImageDecoder", "MaxRoiPool", "TfIdfVectorizer", "Upsample"),
    *("RegexFullMatch", "StringConcat", "StringNormalizer", "StringSplit"),
}


def is_numeric(test):
    values = [value for pair in test.data_sets for side in pair for value in side]
    return all(
        isinstance(x, numpy.ndarray | numpy.generic)
        and x.dtype.isbuiltin == 1
        and x.dtype != object
        for x in values
    )


def agrees(test, run):
    names = [each.name for each in test.model.graph.input]
    return all(
        (got.shape, got.dtype) == (want.shape, want.dtype)
        and numpy.allclose(got, want, test.rtol, test.atol, equal_nan=True)
        for inputs, outputs in test.data_sets
        for got, want in zip(
            run(dict(zip(names, map(numpy.asarray, inputs), strict=True))), outputs, strict=True
        )
    )


def test_none_is_wrong_and_few_are_refused():
    with warnings.catch_warnings(action="ignore"):
        tests = [x for x in load_model_tests(kind="node") if not any(w in x.name for w in LEFT_OUT)]
    tests, refused, wrong = list(filter(is_numeric, tests))[::EVERY], [], []
    for test in tests:
        try:
            prepared = tenon.onnx.prepare(test.model, target=TARGET)
        except (tenon.UnsupportedError, tenon._native.RefusalError):
            refused.append(test.name)
            continue
        # A few expect more digits than their own graph keeps.
        if not agrees(test, prepared.run) and agrees(
            test, lambda feed, test=test: ReferenceEvaluator(test.model).run(None, feed)
        ):
            wrong.append(test.name)
    assert not wrong
    assert len(refused) < 0.08 * len(tests), refused


@pytest.mark.targets("cpu")
def test_every_other_op_has_a_row_or_a_body_in_every_opset():
    names = {each.name for each in onnx.defs.get_all_schemas() if not each.domain}
    found = {
        name
        for name in names - {name for domain, name in table.ROWS if not domain}
        for opset in range(11, table.NEWEST_OPSET + 1)
        if (schema := schemas.find_schema("", name, opset)) and not schemas.has_body(schema)
    }
    assert found == LACKING
