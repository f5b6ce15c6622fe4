import bz2
import re
import sys
from functools import cache

import pyarrow as pa
import pytest
import spacy
from spacy.tokens import Doc

from corpusvec.bundled import get_gensim_data_path, get_sample_dump_path
from corpusvec.errors import CorpusvecError
from corpusvec.text.parser import ParserSettings, network
from corpusvec.text.parser.models import compute_model_digest, find_model_directory
from corpusvec.text.parser.parsing import Parser
from corpusvec.text.rules import TextRules
from corpusvec.text.tokenizer import Tokenizer

CHINESE = [
    "科学家在北京用望远镜发现了一颗新的恒星。他们把结果告诉了同事，大家都很高兴。",
    "如果明天下雨，我们就不去公园了，而是在家里看书。这本关于历史的书是老师去年从上海带回来的。",
]

load_parser = cache(Parser)


@cache
def load_spacy_pipeline(model):
    return spacy.load(model, enable=["tok2vec", "parser"])


def read_english_texts():
    """Read news articles, and raw wikitext to exercise the transitions that edited prose rarely needs."""
    news = get_gensim_data_path("lee_background.cor").read_text().splitlines()[:25]
    with bz2.open(get_sample_dump_path(), "rt") as dump:
        return news + re.findall(r"(?m)^.{300,}$", dump.read(40_000))


def tokenize(texts, lang="en"):
    return Tokenizer(TextRules(lang=lang)).tokenize_surface(pa.array(texts))


def list_arcs(trees):
    return list(zip(trees.heads.tolist(), trees.labels.to_pylist(), strict=True))


def parse_with_spacy(nlp, sentences):
    docs = nlp.pipe(Doc(nlp.vocab, words) for words in sentences)
    return [(0 if token.head == token else token.head.i + 1, token.dep_) for doc in docs for token in doc]


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.slow
def test_arcs_match_spacy(lang):
    model = f"{lang}_core_web_sm"
    documents = tokenize(read_english_texts() if lang == "en" else CHINESE, lang)
    assert load_parser(model).network is not None
    assert list_arcs(load_parser(model).parse(documents, 500)) == parse_with_spacy(
        load_spacy_pipeline(model), documents.values.to_pylist()
    )


@pytest.mark.slow
def test_parse_is_batch_independent():
    texts = read_english_texts()[:6]
    english_parser = load_parser("en_core_web_sm")
    expected = [arc for text in texts for arc in list_arcs(english_parser.parse(tokenize([text]), 500))]
    assert list_arcs(english_parser.parse(tokenize(["", *texts, "?!"]), 500)) == expected


@pytest.mark.slow
def test_empty_text():
    assert list_arcs(load_parser("en_core_web_sm").parse(tokenize([""]), 500)) == []


@pytest.mark.slow
def test_long_sentence_is_split():
    words = ["the", "old", "dog", "sat", "on", "a", "mat", "and"] * 5
    first, second = (
        parse_with_spacy(load_spacy_pipeline("en_core_web_sm"), [segment]) for segment in (words[:25], words[25:])
    )
    trees = load_parser("en_core_web_sm").parse(tokenize([" ".join(words)]), 25)
    assert list_arcs(trees) == first + [(head and head + 25, label) for head, label in second]


@pytest.mark.slow
def test_vocabulary_does_not_grow():
    english_parser = load_parser("en_core_web_sm")
    before = len(list(english_parser.nlp.vocab)), len(english_parser.nlp.vocab.strings)
    english_parser.parse(tokenize([" ".join(f"word{index}x" for index in range(300))]), 500)
    assert (len(list(english_parser.nlp.vocab)), len(english_parser.nlp.vocab.strings)) == before


@pytest.fixture
def untrained_pipeline(tmp_path):
    nlp = spacy.blank("es")
    nlp.add_pipe("parser").add_label("obj")
    nlp.initialize()
    nlp.to_disk(tmp_path)
    return nlp


@pytest.mark.slow
def test_unsupported_architecture_uses_spacy(untrained_pipeline, tmp_path):
    documents = tokenize(["El gato come pescado. Llueve."], "es")
    parser = Parser(str(tmp_path))
    assert parser.network is None
    assert list_arcs(parser.parse(documents, 500)) == parse_with_spacy(untrained_pipeline, documents.values.to_pylist())


@pytest.mark.slow
def test_digest_detects_retraining(untrained_pipeline, tmp_path):
    before = compute_model_digest(str(tmp_path))
    untrained_pipeline.get_pipe("parser").add_label("nsubj")
    untrained_pipeline.to_disk(tmp_path)
    assert compute_model_digest(str(tmp_path)) != before


def test_uninstalled_model():
    with pytest.raises(CorpusvecError, match=r"-m spacy download qq_core_news_sm$"):
        find_model_directory(ParserSettings().resolve_model("qq"))


def test_missing_model_directory(tmp_path):
    with pytest.raises(CorpusvecError, match="is not a directory"):
        find_model_directory(str(tmp_path / "absent"))


def test_directory_without_config(tmp_path):
    with pytest.raises(CorpusvecError, match="not a spaCy model directory"):
        find_model_directory(str(tmp_path))


@pytest.mark.slow
def test_model_without_parser(tmp_path):
    spacy.blank("en").to_disk(tmp_path)
    with pytest.raises(CorpusvecError, match="has no parser"):
        find_model_directory(str(tmp_path))


def raise_attribute_error(*args, **kwargs):
    raise AttributeError("renamed")


@pytest.mark.parametrize("part", ["attributes", "weights", "lifting"])
@pytest.mark.slow
def test_private_api_change_falls_back(part, monkeypatch, caplog):
    if part == "attributes":  # Raises nothing, but removes the network's input features.
        monkeypatch.setattr(network, "_disable_unused_attributes", lambda vocab, _: vocab.lex_attr_getters.clear())
    elif part == "weights":
        monkeypatch.setattr(network, "_convert_dense_layer", raise_attribute_error)
    patched_parser = Parser("en_core_web_sm")
    documents = tokenize(read_english_texts()[:1])
    expected = parse_with_spacy(load_spacy_pipeline("en_core_web_sm"), documents.values.to_pylist())
    if part == "lifting":
        monkeypatch.setitem(sys.modules, "spacy.pipeline._parser_internals.nonproj", None)
    assert list_arcs(patched_parser.parse(documents, 500)) == expected
    assert patched_parser.network is None
    assert "using spaCy's slower parser" in caplog.text
