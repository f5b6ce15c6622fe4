"""Runs spaCy's convolutional parsers (the `sm`, `md` and `lg` models) in numba kernels.

spaCy embeds every token. This implementation embeds each distinct word once and creates no `Doc` per sentence.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from corpusvec.linalg.dense_matmul import round_up_to_tiles
from corpusvec.native.simd import SIMD_WIDTH
from corpusvec.text.parser.layers import DenseLayer, FloatArray, add_layer_norm, apply_dense_layer
from corpusvec.text.parser.transitions import FEATURE_COUNT, MAXOUT_PIECES, MOVES, decode_greedy

if TYPE_CHECKING:
    from spacy.language import Language

_WORD_BATCH_SIZE = 4096
_TOKEN_BATCH_SIZE = 1024

_ARCHITECTURE = {
    "parser.model.@architectures": "spacy.TransitionBasedParser.v2",
    "parser.model.extra_state_tokens": False,
    "parser.model.maxout_pieces": MAXOUT_PIECES,
    "parser.model.use_upper": True,
    "parser.model.tok2vec.@architectures": "spacy.Tok2VecListener.v1",
    "parser.factory": "parser",
    "parser.learn_tokens": False,
    "tok2vec.model.embed.@architectures": "spacy.MultiHashEmbed.v2",
    "tok2vec.model.encode.@architectures": "spacy.MaxoutWindowEncoder.v2",
    "tok2vec.model.encode.window_size": 1,
}


def is_supported(nlp: "Language") -> bool:
    """Return whether `ParserNetwork` implements the architecture of the pipeline `nlp`."""
    from spacy.util import dict_to_dot

    config = dict_to_dot(nlp.config.interpolate()["components"])
    if nlp.pipe_names != ["tok2vec", "parser"] or any(config.get(key) != value for key, value in _ARCHITECTURE.items()):
        return False
    widths = config["tok2vec.model.encode.width"], config["parser.model.hidden_width"]
    parser: Any = nlp.get_pipe("parser")
    return not any(width % SIMD_WIDTH for width in widths) and not parser.model.attrs["unseen_classes"]


@dataclass(frozen=True)
class _Maxout:
    """A maxout layer followed by layer normalization."""

    layer: DenseLayer
    gain: FloatArray
    bias: FloatArray

    @classmethod
    def extract_layers(cls, model: Any) -> list["_Maxout"]:
        """Convert the maxout layers of the Thinc `model`, in order."""

        def find_nodes(name: str) -> list[Any]:
            return [node for node in model.walk(order="dfs_pre") if node.name == name]

        return [
            cls(_convert_dense_layer(maxout), norm.get_param("G"), norm.get_param("b"))
            for maxout, norm in zip(find_nodes("maxout"), find_nodes("layernorm"), strict=True)
        ]

    def add_output(self, x: FloatArray, out: FloatArray) -> None:
        """Add the normalized output for the rows of `x` to `out`."""
        y = np.empty_like(out)
        apply_dense_layer(self.layer, x, y)
        add_layer_norm(y, self.gain, self.bias, out)


def _convert_dense_layer(node: Any) -> DenseLayer:
    return DenseLayer.from_weights(node.get_param("W"), node.get_param("b"))


def _disable_unused_attributes(vocab: Any, embed: Any) -> None:
    """Stop `vocab` from computing about twenty attributes per new word, of which `embed` reads at most six."""
    from spacy.attrs import IDS

    used_attributes = {IDS.get(name, name) for node in embed.walk() for name in node.attrs.get("columns", ())}
    vocab.lex_attr_getters = {key: getter for key, getter in vocab.lex_attr_getters.items() if key in used_attributes}


class ParserNetwork:
    """The weights of a supported pipeline `nlp`, packed for the kernels.

    Its arcs are pseudo-projective (Nivre and Nilsson 2005): a label such as `appos||nsubj` encodes the original head.

    Attributes:
        labels: The dependency label of each move, followed by `ROOT`.
    """

    def __init__(self, nlp: "Language") -> None:
        tok2vec: Any = nlp.get_pipe("tok2vec")
        parser: Any = nlp.get_pipe("parser")
        embed = tok2vec.model.get_ref("embed")
        lower = parser.model.get_ref("lower")
        self._vocab = nlp.vocab
        _disable_unused_attributes(nlp.vocab, embed)
        self._embedding_layers = embed.layers[:-2]
        [self._embedding_mixer] = _Maxout.extract_layers(embed)
        self._convolutions = _Maxout.extract_layers(tok2vec.model.get_ref("encode"))
        [self._projection] = [
            _convert_dense_layer(node) for node in parser.model.get_ref("tok2vec").walk() if node.name == "linear"
        ]

        # spaCy interleaves the maxout pieces of each hidden unit. Contiguous pieces allow SIMD comparison.
        weights = lower.get_param("W").swapaxes(1, 2).reshape(-1, lower.get_dim("nI"))
        self._feature_layer = DenseLayer.from_weights(weights, np.zeros(len(weights), np.float32))
        self._empty_slot_contribution = (
            lower.get_param("pad").reshape(FEATURE_COUNT, -1, MAXOUT_PIECES).swapaxes(1, 2).ravel()
        )
        self._bias = lower.get_param("b").T.ravel()
        self._upper = _convert_dense_layer(parser.model.get_ref("upper"))

        self._move_types = np.array([MOVES.index(name[0]) for name in parser.move_names])
        self.labels: list[str] = [name[2:] for name in parser.move_names] + ["ROOT"]

    def predict_arcs(
        self, words: list[str], tokens: NDArray[np.int32], starts: NDArray[np.int64]
    ) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Parse a batch of sentences.

        Args:
            words: The distinct words.
            tokens: The index in `words` of each token.
            starts: The offsets of the sentences in `tokens`, with the final end.

        Returns:
            For each token, its 1-based head index within the sentence (0 for a root) and its index in `labels`.
        """
        embedded = np.concatenate(
            [
                self._embed_words(words[start : start + _WORD_BATCH_SIZE])
                for start in range(0, len(words), _WORD_BATCH_SIZE)
            ]
        )
        heads = np.zeros(len(tokens), np.int32)
        labels = np.full(len(tokens), len(self.labels) - 1, np.int32)
        token_boundaries = np.append(np.arange(0, len(tokens), _TOKEN_BATCH_SIZE), len(tokens))
        sentence_boundaries = np.unique(np.searchsorted(starts, token_boundaries))
        for first_sentence, end_sentence in pairwise(sentence_boundaries):
            batch_starts = starts[first_sentence : end_sentence + 1]
            contributions = self._encode_tokens(
                embedded[tokens[batch_starts[0] : batch_starts[-1]]], np.diff(batch_starts)
            )
            decode_greedy(
                contributions,
                batch_starts[:-1] - batch_starts[0],
                batch_starts,
                self._bias,
                self._upper,
                self._move_types,
                heads,
                labels,
            )
        return heads, labels

    def _embed_words(self, words: list[str]) -> FloatArray:
        from spacy.tokens import Doc

        padding = words[:1] * (round_up_to_tiles(len(words)) - len(words))
        features: Any = [Doc(self._vocab, words + padding)]
        for layer in self._embedding_layers:
            features = layer.predict(features)
        out = np.zeros((len(features.data), self._embedding_mixer.layer.output_size), np.float32)
        self._embedding_mixer.add_output(np.ascontiguousarray(features.data), out)
        return out[: len(words)]

    def _encode_tokens(self, embedded: FloatArray, lengths: NDArray[np.int64]) -> FloatArray:
        """Return each token's input to the hidden layer for each feature slot, and a last row for empty slots."""
        padding_rows = len(self._convolutions)
        token_count = len(embedded)
        # As in spaCy, sentences are separated by one zero row per convolution layer.
        rows = np.arange(token_count) + np.repeat(np.arange(1, len(lengths) + 1) * padding_rows, lengths)
        x = np.zeros((round_up_to_tiles(rows[-1] + padding_rows) + 2, embedded.shape[1]), np.float32)
        x[rows] = embedded
        for convolution in self._convolutions:
            convolution.add_output(x, x[1:-1])
        x = x[np.resize(rows, round_up_to_tiles(token_count))]
        projected = np.empty((len(x), self._projection.output_size), np.float32)
        contributions = np.empty((len(x) + 1, self._feature_layer.output_size), np.float32)
        apply_dense_layer(self._projection, x, projected)
        apply_dense_layer(self._feature_layer, projected, contributions[:-1])
        contributions[-1] = self._empty_slot_contribution
        return contributions
