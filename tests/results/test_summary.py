"""The summary, and the comparison of criteria."""

import pickle
from html.parser import HTMLParser

import numpy as np
import pytest
from samples import correlated, load, mixed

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


def said(fit):
    return " ".join(repr(fit).split())


FRAME = mixed()


@pytest.mark.parametrize("distortion", ["gaussian", "absolute"])
@pytest.mark.parametrize(
    ("columns", "sentence"),
    [
        ({"k": FRAME.a, "m": 32 - 1.8 * FRAME.a}, "'a', 'k', 'm' duplicate each other."),
        ({"k": FRAME.g == "u"}, "'g', 'k' duplicate each other."),
        ({"k": FRAME.f.map({"lo": "z", "mid": "y", "top": "x"})}, "'f', 'k' duplicate each other."),
        ({"k": FRAME.f.map({"lo": 3.5, "mid": 1, "top": 9})}, "'k' lies within 'f'."),
        ({"k": FRAME.f + FRAME.g}, "'f', 'g' each lie within 'k'."),
    ],
)
def test_the_summary_names_terms_that_overlap(columns, sentence, distortion):
    fit = mp.select(FRAME.assign(**columns), "y", distortion=distortion, top=999)
    assert f"{sentence} Terms that overlap" in said(fit)
    assert said(fit).count("duplicate each") + said(fit).count(" within '") == 1
    pair = [sentence.split("'")[1], "k"] if "'k' lies" not in sentence else ["f", "k"]
    assert not fit.models["includes"].sel(term=pair).all("term").any()


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ a*f*g + poly(b, 2)", "y ~ a:f + a:g", "y ~ 1"])
def test_it_says_nothing_of_terms_that_are_merely_close(formula):
    frame = FRAME.assign(
        k=FRAME.a + 1e-5 * FRAME.b * FRAME.c, m=(FRAME.f == "lo") + 1e-5 * FRAME.d**2
    )
    assert "overlap" not in said(mp.select(formula, data=frame))


def test_duplicates_in_a_wide_table_are_those_of_a_comparison_of_all_pairs():
    frame = correlated(30, 400, [3])
    for j in range(0, 60, 10):
        frame[f"x{j + 300}"] = -2 * frame[f"x{j}"]
    pairs = np.argwhere(np.triu(frame.corr().abs() > 1 - 1e-12, 1))
    sentences = [f"'x{i}', 'x{j}' duplicate each other." for i, j in pairs]
    expected = f"{' '.join(sentences[:4])} The table has {len(pairs) - 4} more"
    assert expected in said(mp.select(frame, "y", search="greedy"))
