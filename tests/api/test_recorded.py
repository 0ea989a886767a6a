"""Answers that no change may move by accident."""

import json

import pytest
from recorded import cases

EXPECTED = json.loads((cases.HERE / "answers.json").read_text())
CASES = dict(cases.cases())


@pytest.mark.filterwarnings("ignore::mdlprior.SearchWarning")
@pytest.mark.parametrize("name", CASES)
def test_the_recorded_answers_hold(name):
    cases.assert_answers(cases.answers(*CASES[name]()), EXPECTED[name])
