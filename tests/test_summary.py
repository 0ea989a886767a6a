"""The summary, and the comparison of criteria."""

import pickle
from html.parser import HTMLParser

import numpy as np
from samples import load, mixed

import mdlprior as mp


def test_the_summary_gives_the_main_facts():
    fit = mp.select("y ~ .", data=load("uscrime_log"))
    text = " ".join(repr(fit).split())
    for fact in ("47 rows", "15 candidate terms", "32,768 models", "exact", "Ineq 0.994"):
        assert fact in text
    assert " + ".join(fit.map.terms) in text


def test_users_text_stays_text():
    name = "<script>alert('$x$')</script>{0}"
    frame = mixed().rename(columns={"a": name}).replace({"top": "<b>&top"})
    fit = mp.select(frame.drop(columns="y"), frame["y"].rename("<i>y"))
    tags, texts = set(), []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(fit._repr_html_())
    assert not tags & {"script", "b", "i"}
    assert name in texts
    assert name in repr(fit)


def test_compare_criteria_repeats_the_selection():
    frame = load("uscrime_log")
    table = mp.select("y ~ .", data=frame, lam=2).compare_criteria()
    assert table["criterion"].values.tolist() == ["mdl", "bic", "aic"]
    for criterion in ("mdl", "bic", "aic"):
        alone = mp.select(
            "y ~ .", data=frame, criterion=criterion, lam=2 if criterion == "mdl" else None
        )
        row = table.sel(criterion=criterion)
        assert row["pick"] == " + ".join(alone.map.terms)
        np.testing.assert_allclose(row["inclusion"], alone.terms["inclusion"])


def test_a_result_survives_pickling():
    fit = mp.select("y ~ a*f + poly(b, 2)", data=mixed())
    copy = pickle.loads(pickle.dumps(fit))
    assert repr(copy) == repr(fit)
    np.testing.assert_array_equal(copy.predict(mixed(seed=1)), fit.predict(mixed(seed=1)))
