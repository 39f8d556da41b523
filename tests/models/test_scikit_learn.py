import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from distsom import SOM, KMeans, RBFClassifier, RBFNetwork, RBFRegressor, SOMClassifier, SOMRegressor
from tests.support import PLAIN, blobs

MODELS = [SOM((2, 3), n_epochs=3), KMeans(3), RBFRegressor(30), RBFClassifier(8), RBFNetwork(30, 3.0)]
MODELS += [SOMClassifier((3, 3), n_epochs=3), SOMRegressor((4, 4), n_epochs=3, label_weight=1)]


def exceptions(model):
    if not isinstance(model, SOM | KMeans):
        reason = "The centres depend on the number of rows and on chance. With given centres, it holds: see test_rbf."
        return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    return {}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(MODELS, expected_failed_checks=exceptions, xfail_strict=True)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("model", "name", "values"),
    [
        (SOM(), "shape", [(1, 1), (3, 3)]),
        (KMeans(), "n_clusters", [1, 4]),
        (RBFClassifier(**PLAIN), "n_centers", [1, 9]),
        (RBFRegressor(**PLAIN), "n_centers", [1, 9]),
    ],
)
def test_grid_search_over_a_pipeline(model, name, values):
    key = f"{type(model).__name__.lower()}__{name}"
    search = GridSearchCV(make_pipeline(StandardScaler(), model), {key: values}, cv=2, error_score="raise")
    assert search.fit(*blobs(n_classes=5)).best_params_ == {key: values[1]}
