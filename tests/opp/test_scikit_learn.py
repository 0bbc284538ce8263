"""scikit-learn exports, against the estimators themselves and ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from skl2onnx import convert_sklearn, to_onnx
from skl2onnx.common.data_types import DictionaryType, FloatTensorType, StringTensorType
from sklearn import ensemble, feature_extraction, impute, linear_model, preprocessing, svm
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import openatc
from onnx_helpers import check, check_node, node_model, random, run, run_node

X = random(120, 5)
TRAIN, TEST = X[:90], X[90:]
TARGET = TRAIN[:, 0] - TRAIN[:, 1] * TRAIN[:, 2]
LABELS = {
    "two": (TARGET > 0).astype(np.int64) * 7,
    "three_names": np.array(["low", "mid", "high"])[np.digitize(TARGET, [-0.5, 0.5])],
}
ML = {"domain": "ai.onnx.ml"}

CLASSIFIERS = {
    "tree": lambda: DecisionTreeClassifier(max_depth=4, random_state=0),
    "forest": lambda: ensemble.RandomForestClassifier(7, random_state=0),
    "boosting": lambda: ensemble.GradientBoostingClassifier(n_estimators=8, random_state=0),
    "logistic": lambda: make_pipeline(
        preprocessing.StandardScaler(), linear_model.LogisticRegression()
    ),
}


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifier(name, labels):
    estimator = CLASSIFIERS[name]().fit(TRAIN, LABELS[labels])
    predicted, maps = run(to_onnx(estimator, TRAIN), {"X": TEST})
    assert predicted.tolist() == estimator.predict(TEST).tolist()
    probabilities = [[row[label] for label in estimator.classes_.tolist()] for row in maps]
    np.testing.assert_allclose(probabilities, estimator.predict_proba(TEST), atol=1e-5)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
def test_support_vector_classifier(kernel, probability, labels):
    estimator = svm.SVC(kernel=kernel, probability=probability, random_state=0)
    estimator.fit(TRAIN, LABELS[labels])
    predicted, _ = check(to_onnx(estimator, TRAIN, options={"zipmap": False}), {"X": TEST})
    assert predicted.tolist() == estimator.predict(TEST).tolist()


@pytest.mark.parametrize(
    "estimator",
    [
        linear_model.Ridge(),
        svm.SVR(),
        ensemble.ExtraTreesRegressor(5, random_state=0),
        ensemble.GradientBoostingRegressor(n_estimators=8, random_state=0),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_regressor(estimator):
    (predicted,) = run(to_onnx(estimator.fit(TRAIN, TARGET), TRAIN), {"X": TEST})
    np.testing.assert_allclose(predicted[:, 0], estimator.predict(TEST), atol=1e-5)


@pytest.mark.parametrize(
    ("transformer", "data"),
    [
        (impute.SimpleImputer(), np.where(X > 1, np.nan, X)),
        (preprocessing.Normalizer("l1"), X * (X[:, :1] > 0)),
        (preprocessing.Normalizer("l2"), X),
        (preprocessing.Binarizer(threshold=0.5), X),
        (preprocessing.RobustScaler(), X),
        (preprocessing.OrdinalEncoder(), (X > 0).astype(np.int64) * 5),
        (
            preprocessing.OneHotEncoder(sparse_output=False),
            np.array([["a", "x"], ["b", "x"], ["a", "é"]]),
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_transformer(transformer, data):
    expected = transformer.fit_transform(data)
    (actual,) = run(to_onnx(transformer, data), {"X": data})
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_dict_vectorizer_drops_unknown_keys():
    vectorizer = feature_extraction.DictVectorizer(sparse=False).fit([{"a": 1, "b": 2, "c": 3}])
    kind = DictionaryType(StringTensorType([1]), FloatTensorType([1]))
    model = convert_sklearn(vectorizer, initial_types=[("X", kind)])
    check(model, {"X": {"c": 5.0, "z": 9.0, "a": 4.0}}, [np.float32([[4, 0, 5]])])


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({}, np.float32([[1.5, 2.5]])),
        ({"map_form": "SPARSE", "max_map": 4, "cast_to": "TO_INT64"}, np.int64([[0, 1, 0, 2]])),
    ],
)
def test_cast_map(attributes, expected):
    model, _ = node_model("CastMap", [np.float32(0)], **ML, **attributes)
    values = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    model.graph.input[0].type.CopyFrom(helper.make_map_type_proto(TensorProto.INT64, values))
    check(model, {"x0": {3: 2.5, 1: 1.5}}, [expected])


def test_feature_vectorizer_cuts_and_pads():
    inputs = [np.float32([[1, 2, 3]]), np.float32([[4]])]
    check_node(
        "FeatureVectorizer", inputs, [np.float32([[1, 2, 4, 0]])], inputdimensions=[2, 2], **ML
    )


def test_category_mapper_goes_both_ways():
    table = {"cats_strings": ["a", "b"], "cats_int64s": [5, 6], **ML}
    check_node("CategoryMapper", [np.array(["b", "q"], object)], [np.int64([6, -1])], **table)
    check_node(
        "CategoryMapper", [np.int64([5, 0])], [np.array(["a", "?"])], default_string="?", **table
    )


def test_nan_is_a_key():
    table = {"keys_floats": [np.nan, 0.0], "values_int64s": [1, 2], **ML}
    check_node("LabelEncoder", [np.float32([-0.0, -np.nan, 3])], [np.int64([2, 1, -1])], **table)


def test_an_unknown_category_fails_without_zeros():
    with pytest.raises(openatc.Error, match="OneHotEncoder"):
        run_node("OneHotEncoder", [np.int64([9])], cats_int64s=[1, 2], zeros=0, **ML)


@pytest.mark.parametrize(
    ("transform", "x", "expected"),
    [
        ("PROBIT", [0.5, 0.975, 1e-9], [0, 1.959964, -5.997807]),
        ("SOFTMAX_ZERO", [0, 1, 1 + np.log(3)], [0, 0.25, 0.75]),
    ],
)
def test_post_transform(transform, x, expected):
    linear = {"coefficients": np.eye(3).ravel().tolist(), "targets": 3, **ML}
    check_node(
        "LinearRegressor",
        [np.float32([x])],
        [np.float32([expected])],
        post_transform=transform,
        **linear,
    )


STUMPS = {
    "nodes_treeids": [0, 0, 0, 1],
    "nodes_nodeids": [0, 1, 2, 0],
    "nodes_featureids": [1, 0, 0, 0],
    "nodes_values": [0.5, 0, 0, 0],
    "nodes_modes": ["BRANCH_GT", "LEAF", "LEAF", "LEAF"],
    "nodes_truenodeids": [1, 0, 0, 0],
    "nodes_falsenodeids": [2, 0, 0, 0],
    "nodes_missing_value_tracks_true": [1, 0, 0, 0],
    "target_treeids": [0, 0, 1],
    "target_nodeids": [1, 2, 0],
    "target_ids": [0, 0, 0],
    "target_weights": [10.0, -4.0, 2.0],
    "n_targets": 1,
    **ML,
}


@pytest.mark.parametrize(
    ("aggregate", "high", "low"),
    [("SUM", 12, -2), ("AVERAGE", 6, -1), ("MIN", 2, -4), ("MAX", 10, 2)],
)
def test_tree_aggregates_and_missing_values(aggregate, high, low):
    x = np.float32([[0, 1], [0, 0.5], [0, np.nan]])
    expected = [np.float32([[high], [low], [high]])]
    check_node("TreeEnsembleRegressor", [x], expected, aggregate_function=aggregate, **STUMPS)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"nodes_truenodeids": [0, 0, 0, 0]}, "leads back to itself"),
        ({"nodes_falsenodeids": [9, 0, 0, 0]}, "node that is not there"),
        ({"target_ids": [0, 3, 0]}, "target or class that is not there"),
        ({"nodes_values": [0.5]}, "should hold 4 numbers"),
        ({"nodes_featureids": [7, 0, 0, 0]}, "read 8 features"),
    ],
)
def test_malformed_trees_are_refused(change, cause):
    with pytest.raises(openatc.Error, match=cause):
        run_node("TreeEnsembleRegressor", [random(1, 2)], **{**STUMPS, **change})
