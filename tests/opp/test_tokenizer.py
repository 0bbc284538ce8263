"""Tokenizer, against ONNX Runtime, and scikit-learn's text pipelines, against themselves."""

import numpy as np
import pytest
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import StringTensorType
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import openatc
from onnx_helpers import assert_close, check_node, load, run_node

TEXTS = np.array(["Über  den Fluß, a b", "", "ab;abc;;中文 x ", "one\nline"], object)
PLAIN = {"domain": "com.microsoft", "mark": 0, "mincharnum": 1, "pad_value": "#"}


@pytest.mark.parametrize("mark", [0, 1])
@pytest.mark.parametrize(
    "attributes",
    [
        {"tokenexp": r"\pL+", "mincharnum": 2},
        {"tokenexp": "a|ab|abc"},
        {"tokenexp": r"\b\w\w+\b"},
        {"tokenexp": "."},
        {"tokenexp": "never"},
        {"separators": [""]},
        {"separators": [" ", ";", "[,ß]"]},
        {"separators": [r"\s+|;"], "mincharnum": 3},
    ],
)
def test_tokens(attributes, mark):
    texts = TEXTS.reshape(2, 2) if mark else TEXTS
    check_node("Tokenizer", [texts], free_dims=True, **{**PLAIN, "mark": mark, **attributes})


def test_a_pattern_that_may_match_nothing():
    expected = np.array([["aa", "a"]], object)
    check_node("Tokenizer", [np.array(["éaaba"], object)], [expected], tokenexp="a*", **PLAIN)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({}, "both or neither"),
        ({"tokenexp": "a", "separators": [" "]}, "both or neither"),
        ({"tokenexp": "(?<=a)b"}, "RE2's syntax"),
        ({"tokenexp": ".", "mincharnum": 2}, "mincharnum is 2"),
    ],
)
def test_refusals(attributes, message):
    with pytest.raises(openatc.InvalidError, match=message):
        run_node("Tokenizer", [TEXTS], **{**PLAIN, **attributes})


CORPUS = [
    "The cat sat on the mat.",
    "Dogs bark; the cat runs",
    "rain or snow",
    "No more rain today",
]
NEW = ["the CAT barks at the rain", "", "unheard words", "snow on the mat, the cat sat"]


def exported(estimator, **options):
    types = [("text", StringTensorType([None, 1]))]
    return load(convert_sklearn(estimator, initial_types=types, **options))


@pytest.mark.parametrize(
    "vectorizer",
    [
        CountVectorizer(),
        CountVectorizer(binary=True, stop_words=["the", "on"]),
        TfidfVectorizer(ngram_range=(1, 2)),
        TfidfVectorizer(lowercase=False, norm="l1"),
    ],
    ids=repr,
)
def test_vectorizers(vectorizer):
    model = exported(vectorizer.fit(CORPUS))
    for texts in (NEW, [""]):
        expected = vectorizer.transform(texts).toarray().astype(np.float32)
        assert_close(model.run([np.array(texts, object)[:, None]]), [expected])


def test_text_classifier():
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(CORPUS, [0, 0, 1, 1])
    model = exported(pipeline, options={"zipmap": False})
    expected = pipeline.predict_proba(NEW).astype(np.float32)
    assert_close(model.run([np.array(NEW, object)[:, None]])[1], expected)
