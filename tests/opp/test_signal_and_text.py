"""Fourier transforms, determinants, strings and image files, against NumPy and Python."""

import numpy as np
import pytest

import openatc
from onnx_helpers import check_node, random, run_node


def as_pairs(values):
    return np.stack([values.real, values.imag], -1).astype(np.float32)


def strings(values):
    return np.array(values, object)


@pytest.mark.parametrize("length", [1, 2, 7, 12, 16, 401])
def test_dft_of_any_length_on_an_inner_axis(length):
    x = random(2, 12, 3, 2)
    signal = x[..., 0].astype(np.float64) + 1j * x[..., 1]
    rest = [np.int64(length), np.int64(1)]
    check_node("DFT", [x, *rest], [as_pairs(np.fft.fft(signal, length, 1))])
    check_node("DFT", [x, *rest], [as_pairs(np.fft.ifft(signal, length, 1))], inverse=1)
    check_node(
        "DFT", [x[..., :1], *rest], [as_pairs(np.fft.rfft(signal.real, length, 1))], onesided=1
    )
    real = np.fft.irfft(signal, length, 1).astype(np.float32)[..., None]
    check_node("DFT", [x, *rest], [real], onesided=1, inverse=1)


def test_the_first_and_middle_bins_of_a_real_signal_are_exactly_real():
    (bins,) = run_node("DFT", [random(5, 20, 1)], onesided=1)
    assert bins[:, [0, 10], 1].tolist() == [[0, 0]] * 5


def test_stft_with_free_dims():
    signal, window = random(2, 50, 1), random(10)
    frames = np.stack([signal[:, start : start + 10, 0] * window for start in range(0, 41, 7)], 1)
    check_node(
        "STFT", [signal, np.int64(7), window], [as_pairs(np.fft.rfft(frames))], free_dims=True
    )


def test_determinants_that_need_pivots_or_are_zero():
    x = np.concatenate(
        [random(2, 3, 3), np.eye(3, dtype=np.float32)[None, ::-1], np.ones((1, 3, 3), np.float32)]
    )
    check_node("Det", [x], [np.linalg.det(x)])


@pytest.mark.parametrize("delimiter", ["", " ", "ab"])
@pytest.mark.parametrize("limit", [-1, 0, 1])
def test_string_split_is_pythons(delimiter, limit):
    texts = ["", "  a b\tab  ", "abab", "x"]
    parts = [text.split(delimiter or None, limit) for text in texts]
    width = max(map(len, parts))
    expected = [
        strings([row + [""] * (width - len(row)) for row in parts]),
        np.int64([len(row) for row in parts]),
    ]
    check_node(
        "StringSplit", [strings(texts)], expected, outputs=2, delimiter=delimiter, maxsplit=limit
    )


def test_case_changes_beyond_ascii():
    options = {"case_change_action": "UPPER", "stopwords": ["ÉTÉ"]}
    check_node("StringNormalizer", [strings([["été", "Жук"]])], [strings([["ЖУК"]])], **options)


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
def test_tfidf_of_words(mode):
    check_node(
        "TfIdfVectorizer",
        [strings([["a", "b", "a", "q", "b"], ["b", "b", "q", "a", "a"]])],
        mode=mode,
        pool_strings=["a", "b", "a", "b", "b", "b"],
        ngram_counts=[0, 2],
        ngram_indexes=[2, 0, 3, 1],
        weights=[0.5, 2.0, 3.0, 7.0],
        min_gram_length=1,
        max_gram_length=2,
        max_skip_count=1,
    )


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "cause"),
    [
        ("RegexFullMatch", [strings(["a"])], {"pattern": "(a"}, "is not valid"),
        ("DFT", [random(1, 4, 3)], {}, "1 for real"),
        ("DFT", [random(1, 4, 2), np.int64(0)], {}, "length 0"),
        ("Det", [random(2, 3)], {}, "square"),
        (
            "MelWeightMatrix",
            [*np.int64([4, 16, 8000]), *np.float32([0, 90000])],
            {},
            "not within the spectrum",
        ),
    ],
)
def test_bad_input_is_refused(op, inputs, attributes, cause):
    with pytest.raises(openatc.Error, match=cause):
        run_node(op, inputs, **attributes)
