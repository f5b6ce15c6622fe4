import pytest

from corpusvec.vectors import Vectors
from tests.corpora import generate_topical_documents, read_stored_rows, write_documents

HTML_TEXT = "one <b>bold</b> word<br />more"


@pytest.mark.parametrize(("settings", "keeps_tags"), [([], False), (["documents.markup=plain"], True)])
def test_query_tokens_match_training(run_pipeline, tmp_path, settings, keeps_tags):
    corpus = write_documents(tmp_path / "corpus.jsonl", [HTML_TEXT, *generate_topical_documents(50)])
    outputs = run_pipeline(corpus, "train.dim=4", *settings, until="vectors")
    training_words = [
        [word for sentence in row["sentences"] for word in sentence] for row in read_stored_rows(outputs["tokens"])
    ]
    words = Vectors.load(str(outputs["vectors"].folder)).tokenize(HTML_TEXT)
    assert words in training_words
    assert ("br" in words) == keeps_tags
