"""Trains corpusvec, gensim and fastText on one sample of a corpus. The peers are slow, so their models are cached."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import peers
from benchmarks.timing import list_corpus_files, time_run
from corpusvec import Vectors
from sparkutils.storage.manifests import StageOutput

MILLION_TOKENS = {"en": 40, "es": 24, "zh": 24}
"""The size of each language's whole corpus."""


class CorpusSample:
    """Every n-th document of a language's corpus, about `million_tokens` in all."""

    def __init__(self, data: Path, lang: str, million_tokens: float, cache: Path) -> None:
        self.data = data
        self.lang = lang
        self.step = max(1, round(MILLION_TOKENS[lang] / million_tokens))
        self.directory = cache / f"{lang}-every-{self.step}"

    def train_corpusvec(self) -> Vectors:
        """Return corpusvec's vectors of the sample."""
        self._run_pipeline()
        return Vectors.load(self.directory / "run")

    def train_gensim(self) -> Any:
        """Return gensim's skip-gram `KeyedVectors` of the sample."""
        from gensim.models import KeyedVectors

        file = self.directory / "gensim.bin"
        if not file.exists():
            peers.train_gensim_word2vec(self._write_sentences(), skip_gram=True)[0].export(file, "word2vec-binary")
        return KeyedVectors.load_word2vec_format(file, binary=True)

    def train_fasttext(self) -> Any:
        """Return the fastText model of the sample."""
        import fasttext

        file = self.directory / "fasttext.bin"
        temp_path = self.directory / "fasttext.tmp"
        if not file.exists():
            peers.train_fasttext(self._write_sentences()).save_model(str(temp_path))
            temp_path.rename(file)
        return fasttext.load_model(str(file))

    def _write_sentences(self) -> Path:
        file = self.directory / "sentences.txt"
        return file if file.exists() else peers.write_sentences(self._run_pipeline("--until", "tokens")["tokens"], file)

    def _run_pipeline(self, *options: str) -> dict[str, StageOutput]:
        corpus = self.directory / "corpus"
        corpus.mkdir(parents=True, exist_ok=True)
        for file in list_corpus_files(self.data, self.lang):
            if not (part := corpus / f"{file.parent.name}-{file.name}").exists():
                table = pq.read_table(file)
                pq.write_table(table.take(pa.array(range(0, len(table), self.step))), part)
        settings = [f"text.lang={self.lang}", f"vocabulary.min_count={peers.MIN_COUNT}", f"train.dim={peers.DIM}"]
        return time_run(self.directory / "run", [corpus], *settings, arguments=["run", *options]).outputs
