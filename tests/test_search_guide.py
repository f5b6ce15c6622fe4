"""Run the code blocks of docs/search.md on a synthetic collection."""

import pytest

from tests.corpora import generate_topical_documents, write_documents
from tests.guides import run_guide

pytestmark = pytest.mark.slow


def test_guide_finds_document(tmp_path):
    documents = generate_topical_documents(60)
    documents[17] += "\nwe refund cancelled orders"
    write_documents(tmp_path / "documents.jsonl", documents)
    variables = run_guide("search.md", tmp_path)
    assert variables["nearest"][0] == variables["best"][0] == 17
