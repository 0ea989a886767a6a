"""The scikit-learn estimators."""

from contextlib import suppress
from unittest import SkipTest

import numpy as np
import pandas as pd
import polars as pl
import pytest
from fresh import run_python
from samples import correlated, load, mixed
from scipy import special
from sklearn.datasets import load_iris
from sklearn.ensemble import AdaBoostClassifier, BaggingRegressor
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_sample_weight_equivalence_on_dense_data,
    estimator_checks_generator,
)

import mdlprior as mp
from mdlprior.sklearn import MDLClassifier, MDLDensity, MDLRegressor


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [MDLRegressor, MDLClassifier, MDLDensity])
def test_scikit_learns_own_checks(kind):
    checks = list(estimator_checks_generator(kind()))
    assert len(checks) > 40
    for estimator, check in checks:
        # This one has 15 rows and 30 columns. Its 2^30 models weigh so much alike that sampling
        # would use its whole budget, half a minute for each fit, and a few sweeps show as much.
        if check.func is check_sample_weight_equivalence_on_dense_data and kind is not MDLDensity:
            estimator = kind(search=mp.Sampling(max_sweeps=512))
        with suppress(SkipTest):
            check(estimator)
    check_dataframe_column_names_consistency(kind.__name__, kind())


def test_they_give_the_answers_of_select_with_names_factors_and_weights():
    rows, weights = mixed().set_index(np.arange(80)[::-1]), pd.Series(np.arange(80) % 3)
    X, y = rows.drop(columns="y"), rows["y"].reset_index(drop=True)
    fit = mp.select(X, y.values, sample_weight=weights.values)
    for table in (X, pl.from_dict({name: each.tolist() for name, each in X.items()})):
        model = MDLRegressor().fit(table, y, weights)
        assert model.feature_names_in_.tolist() == list("abcdfg")
        np.testing.assert_array_equal(model.predict(table), fit.predict(X))
        np.testing.assert_array_equal(model.feature_importances_, fit.inputs["inclusion"])
    pima = load("pima_train")
    model = MDLClassifier().fit(X := pima.drop(columns="type"), pima["type"])
    np.testing.assert_array_equal(model.predict_proba(X)[:, 1], mp.select(pima, "type").predict(X))
    assert "type = Yes" in repr(model.selection_)
    faithful = load("faithful")
    expected = mp.select_density(faithful).logpdf(faithful)
    np.testing.assert_array_equal(MDLDensity().fit(faithful).score_samples(faithful), expected)


def test_a_response_with_two_values_is_still_regressed():
    X = correlated(60, 2).values[:, :2]
    assert MDLRegressor().fit(X, 3 + 2.0 * (X[:, 0] > 1)).predict(X).mean() > 3


def test_pipelines_searches_and_parallel_validation():
    rows = correlated(150, 4, [1, 0, -1])
    X, y = rows.drop(columns="y"), rows["y"] + rows["x0"] ** 2
    lists = {"mdlregressor__models": [mp.Linear(), mp.Polynomial(2)]}
    search = GridSearchCV(make_pipeline(StandardScaler(), MDLRegressor()), lists, cv=3).fit(X, y)
    assert search.best_params_ == {"mdlregressor__models": mp.Polynomial(2)}
    for model, data in [(MDLClassifier(), (X, y > 4)), (MDLDensity(), (X[["x0"]],))]:
        scores = cross_val_score(model, *data, n_jobs=2, error_score="raise")
        np.testing.assert_allclose(scores, cross_val_score(model, *data))
    assert MDLDensity().fit(X[["x0"]]).sample(7, random_state=0).shape == (7, 1)


@pytest.mark.filterwarnings("ignore::mdlprior.DroppedTermWarning")
def test_select_from_model_goes_by_inclusion_whatever_the_units():
    rows = correlated(400, 6, [1, 0, -1]).assign(x1=1.0)
    X, y = rows.drop(columns="y") * [1e6, 1, 1, 1e-6, 1, 1], rows["y"]
    for model, target in [(MDLRegressor(), y), (MDLClassifier(), np.digitize(y, [1, 3]))]:
        assert SelectFromModel(model).fit(X, target).get_feature_names_out().tolist() == [
            "x0",
            "x2",
        ]


def test_more_than_two_classes():
    iris = load_iris(as_frame=True)
    names = iris.target_names[iris.target]
    assert cross_val_score(MDLClassifier(), iris.data, names).mean() > 0.93
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    chances = special.softmax(X @ [[1, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 0]], axis=1)
    model = MDLClassifier().fit(X, rng.multinomial(1, chances).argmax(axis=1))
    assert list(model.selection_) == [0, 1, 2, 3]
    assert np.abs(model.predict_proba(X) - chances).mean() < 0.025


def test_scikit_learn_is_optional():
    code = "import sys; sys.modules['sklearn'] = None; import mdlprior\n"
    code += "try: import mdlprior.sklearn\nexcept ImportError as error: print(error)"
    assert 'pip install "mdlprior[sklearn]"' in run_python(code).stdout


@pytest.mark.parametrize("kind", [MDLRegressor, MDLClassifier, MDLDensity])
@pytest.mark.parametrize("total", [1, 0.8])
def test_weights_that_are_shares_get_a_mean_of_one(kind, total):
    rows, weights = mixed(), np.resize([0.5, 1.5, 0, 1], 80)
    X, y = rows[["a"]], rows["y"] > 0
    shares, plain = (kind().fit(X, y, each) for each in (weights * total / 60, weights))
    np.testing.assert_allclose(shares.selection_.models["bits"], plain.selection_.models["bits"])


def test_boosting_starts_from_the_plain_fit():
    pima = load("pima_train")
    X, y = pima.drop(columns="type").to_numpy(), pima["type"]
    boosted = AdaBoostClassifier(MDLClassifier(), n_estimators=4, random_state=0).fit(X, y)
    first = boosted.estimators_[0].predict_proba(X)
    np.testing.assert_allclose(first, MDLClassifier().fit(X, y).predict_proba(X))
    assert len(boosted.estimators_) > 1
    assert boosted.score(X, y) > 0.75


def test_random_state_replaces_seed():
    rows = correlated(60, 12, [0.3, 0.3])
    X, y = rows.drop(columns="y"), rows["y"]

    def inclusion(**options):
        return MDLRegressor(search="sample", **options).fit(X, y).feature_importances_.tolist()

    expected = mp.select(X, y, search="sample", seed=7).inputs["inclusion"].values.tolist()
    assert inclusion(seed=7) == inclusion(random_state=7, seed=1) == expected != inclusion()
    state = np.random.RandomState(0)
    first, second = inclusion(random_state=state), inclusion(random_state=state)
    assert inclusion(random_state=np.random.RandomState(0)) == first != second
    bag = BaggingRegressor(MDLRegressor(), 3, random_state=0).fit(X.to_numpy(), y)
    assert len({each.random_state for each in bag.estimators_}) == 3


@pytest.mark.parametrize("dtype", ["str", "category"])
@pytest.mark.parametrize("kind", [MDLRegressor, MDLClassifier])
def test_a_new_level_gets_the_mean_over_the_training_rows_levels(kind, dtype):
    rows, weights = mixed(200), np.arange(200) % 3
    X, y = rows.drop(columns="y"), rows["y"] + (rows.g == "u") + (rows.f == "top")
    X.loc[0, "f"] = "weightless"
    X = X.astype({"f": dtype})
    model = kind().fit(X, y if kind is MDLRegressor else np.digitize(y, [0, 1.5]), weights)
    predict = getattr(model, "predict_proba", model.predict)
    new = X[:4].assign(f=["weightless", "lo", "new", "top"], g=["u", "v", "new", "new"])
    with pytest.warns(
        mp.MDLWarning, match="'f', 'g' has a level that the fit never saw, in 3 rows"
    ):
        found = predict(new)
    for i, names in enumerate([["f"], [], ["f", "g"], ["g"]]):
        copies = X[weights > 0].assign(**new.iloc[i].drop(names))
        np.testing.assert_allclose(found[i], np.average(predict(copies), 0, weights[weights > 0]))
    with pytest.raises(ValueError, match="NaN"):
        predict(X[1:3].assign(f=[None, "lo"]))


@pytest.mark.filterwarnings("ignore:Number of classes in training fold")
def test_validation_survives_a_level_or_a_class_that_one_fold_lacks():
    rows = mixed()
    X, y = rows.drop(columns="y"), rows["y"]
    labels = np.where(X.index < 5, "rare", np.where(y > 0, "high", "low"))
    chances = cross_val_predict(MDLClassifier(), X, labels, cv=KFold(4), method="predict_proba")
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert not chances[:20, 2].any()
    X.loc[0, "f"] = "rare"
    for table in (X, pl.from_pandas(X)):
        with pytest.warns(mp.MDLWarning, match="never saw, in 1 row"):
            assert np.isfinite(cross_val_score(MDLRegressor(), table, y, error_score="raise")).all()


@pytest.mark.parametrize(
    "model", [MDLRegressor(), MDLClassifier(), MDLDensity([], support=(-9, 9))]
)
def test_a_weight_in_score_repeats_its_row(model):
    rows, weights = mixed(), np.arange(80) % 3
    X, y = rows[["a"]], rows["y"] > 0
    model.fit(X, y)
    X.loc[0, "a"], copies = 99, np.repeat(np.arange(80), weights)
    expected = model.score(X.iloc[copies], y.iloc[copies])
    assert model.score(X, y, sample_weight=weights) == pytest.approx(expected)


def test_the_regressor_refuses_categories():
    with pytest.raises(ValueError, match="it is categorical"):
        MDLRegressor().fit(mixed()[["a"]], pd.Categorical(np.resize([10, 30, 20], 80)))
