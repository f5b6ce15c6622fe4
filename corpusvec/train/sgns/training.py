"""The multithreaded training loop. As in word2vec, threads update the shared table without locks (Hogwild)."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from corpusvec.contexts.pair_arrays import Pairs
from corpusvec.contexts.settings import NO_CONTEXT_MESSAGE
from corpusvec.errors import CorpusvecError
from corpusvec.train.hash_rng import Keys, derive_keys, hash_tokens
from corpusvec.train.sgns import steps
from corpusvec.train.sgns.model import SgnsModel
from corpusvec.train.sgns.negative_sampling import NegativeSampler
from corpusvec.train.sgns.settings import Method, SgnsSettings
from sparkutils.machine import get_cpu_count

_MAX_BATCH_TOKENS = 10_000
_MIN_LEARNING_RATE_FRACTION = 1e-4
_MIN_BATCHES_PER_EPOCH = 20  # So that the learning rate decays smoothly on a small corpus.


@dataclass(frozen=True)
class PairCorpus:
    """The word-context pairs to train on."""

    streams: Callable[[int], Sequence[Iterable[Pairs]]]
    """Given an epoch index, returns that epoch's pairs as streams that can be read concurrently."""
    tokens_per_epoch: float
    """The expected number of tokens in an epoch, for the learning rate schedule."""
    context_counts: NDArray[np.int64]
    """The frequency of each context, for negative sampling."""
    word_keys: Keys
    """A random key for each word."""
    context_keys: Keys
    """A random key for each context."""
    full_weight: int = 1
    """The maximum pair weight. A pair is used with probability weight / `full_weight`."""


def train_epochs(
    model: SgnsModel,
    corpus: PairCorpus,
    method: Method,
    settings: SgnsSettings,
    *,
    epochs: int,
    progress: Callable[[float, str], None] = lambda fraction, message: None,
) -> Iterator[None]:
    """Train a model in place, resuming after the epochs that it has already completed.

    Args:
        model: An initialized or restored model.
        corpus: The training pairs.
        method: `sgns` for skip-gram, or `cbow`.
        settings: The hyperparameters.
        epochs: The total number of epochs, including completed ones.
        progress: Called after each batch with the completed fraction and a status message.

    Yields:
        None after each epoch, so that the caller can save a checkpoint.

    Raises:
        CorpusvecError: Training diverged, or no word has a context.
    """
    sampler = NegativeSampler(corpus.context_counts.astype(np.float64) ** settings.smoothing, corpus.context_keys)
    for epoch_index in range(len(model.losses), epochs):
        epoch = _Epoch(
            model,
            corpus,
            method,
            settings,
            sampler,
            derive_keys(corpus.word_keys, epoch_index),
            epoch_index,
            epochs,
            progress,
        )
        epoch.run()
        if not np.isfinite(model.table.sum()):
            raise CorpusvecError(f"training diverged in epoch {epoch_index + 1}: lower train.sgns.alpha")
        model.losses.append(epoch.loss / max(epoch.example_count, 1))
        yield
    if not model.trained.any():
        raise CorpusvecError(NO_CONTEXT_MESSAGE)


class _SharedStream:
    """A thread-safe iterator over batches, so that idle threads can take work from other threads' streams."""

    def __init__(self, batches: Iterable[Pairs], batch_size: int) -> None:
        self._batches = (small_batch for batch in batches for small_batch in batch.iter_batches(batch_size))
        self._lock = threading.Lock()

    def get_next_batch(self) -> Pairs | None:
        with self._lock:
            return next(self._batches, None)


@dataclass
class _Epoch:
    """The state of one epoch, shared by all training threads."""

    model: SgnsModel
    corpus: PairCorpus
    method: Method
    settings: SgnsSettings
    sampler: NegativeSampler
    word_keys: Keys
    epoch_index: int
    epochs: int
    progress: Callable[[float, str], None]
    token_count: int = 0
    example_count: int = 0
    loss: float = 0.0
    stopped: bool = False

    def run(self) -> None:
        """Train on all streams. Each thread takes its assigned streams first, and then any that remain."""
        batch_size = int(np.clip(self.corpus.tokens_per_epoch / _MIN_BATCHES_PER_EPOCH, 1, _MAX_BATCH_TOKENS))
        streams = [_SharedStream(batches, batch_size) for batches in self.corpus.streams(self.epoch_index)]
        # Rotate the streams, so that the highest learning rate goes to a different part of the corpus in each epoch.
        first_stream = len(streams) * self.epoch_index // self.epochs
        streams = streams[first_stream:] + streams[:first_stream]
        thread_count = self.settings.threads or get_cpu_count()
        lock = threading.Lock()

        def run_worker(thread: int) -> None:
            workspace = steps.Workspace.allocate(self.model.dim, self.settings.max_noise)
            try:
                for stream in streams[thread::thread_count] + streams[::-1]:
                    while not self.stopped and (pairs := stream.get_next_batch()) is not None:
                        self._train_batch(pairs, workspace, lock)
            except BaseException:
                self.stopped = True
                raise

        with ThreadPoolExecutor(thread_count) as pool:
            try:
                list(pool.map(run_worker, range(thread_count)))
            finally:
                self.stopped = True  # So that Ctrl-C does not wait for the end of the epoch.

    def _get_progress(self) -> float:
        """Return the completed fraction of all epochs."""
        return (self.epoch_index + min(self.token_count / self.corpus.tokens_per_epoch, 1)) / self.epochs

    def _train_batch(self, pairs: Pairs, workspace: steps.Workspace, lock: threading.Lock) -> None:
        settings, model = self.settings, self.model
        sampled_pairs = pairs.sample_by_weight(hash_tokens(pairs.words, self.word_keys), self.corpus.full_weight)
        negative_counts = steps.count_new_negatives(sampled_pairs, self.method)
        negative_counts[:1] += steps.count_reserved_negatives(settings.max_noise)
        negative_ids = self.sampler.draw(hash_tokens(sampled_pairs.words, self.word_keys), negative_counts)
        update = steps.update_cbow if self.method == "cbow" else steps.update_skip_gram
        learning_rate = settings.alpha * max(1 - self._get_progress(), _MIN_LEARNING_RATE_FRACTION)
        table = model.table.reshape(-1)
        first_context = len(model.trained)
        loss = update(
            table,
            first_context,
            sampled_pairs,
            negative_ids,
            settings.negatives,
            settings.max_noise,
            learning_rate,
            workspace,
        )
        model.trained[sampled_pairs.words] = True
        with lock:
            self.token_count += len(pairs.words)
            self.example_count += len(sampled_pairs.words if self.method == "cbow" else sampled_pairs.contexts)
            self.loss += loss
            self.progress(
                self._get_progress(),
                f"epoch {self.epoch_index + 1}/{self.epochs}, loss {self.loss / max(self.example_count, 1):.3f}",
            )
