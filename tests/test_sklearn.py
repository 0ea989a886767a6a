"""The scikit-learn estimators."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import correlated, load, mixed
from scipy import special
from sklearn.datasets import load_iris
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator
from test_runtime import run_python

import mdlprior as mp
from mdlprior.sklearn import MDLClassifier, MDLDensity, MDLRegressor


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [MDLRegressor, MDLClassifier, MDLDensity])
def test_scikit_learns_own_checks(kind):
    results = check_estimator(kind(), on_fail=None)
    assert [each for each in results if each["status"] == "failed"] == []
    assert len(results) > 40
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
