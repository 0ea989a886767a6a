"""Answers that no change may move by accident."""

import json
import re

import numpy as np
import pytest
from recorded import cases

EXPECTED = json.loads((cases.HERE / "answers.json").read_text())
CASES = dict(cases.cases())


@pytest.mark.filterwarnings("ignore::mdlprior.SearchWarning")
@pytest.mark.parametrize("name", CASES)
def test_the_recorded_answers_hold(name):
    """Rounding can steer the searches that gather their models, so other arithmetic moves those."""
    found, expected = cases.answers(*CASES[name]()), EXPECTED[name]
    gathers = re.search("series|network|density", name)
    if not gathers or cases.arithmetic() == EXPECTED["arithmetic"]:
        cases.assert_answers(found, expected)
    elif "logpdf" in expected:
        np.testing.assert_allclose(found["logpdf"][:3], expected["logpdf"][:3], atol=0.05)
    else:
        lower, upper = np.reshape(expected["mean"], (2, -1))
        moves = np.abs(np.subtract(found["predictions"], expected["predictions"]))[:3]
        assert (moves <= (upper - lower) / 2 + 1e-6).all()
