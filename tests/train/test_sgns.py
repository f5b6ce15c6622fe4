import io

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

from corpusvec.contexts.pair_arrays import Pairs
from corpusvec.errors import CorpusvecError
from corpusvec.train.sgns import SgnsSettings, steps
from corpusvec.train.sgns.model import SgnsModel
from corpusvec.train.sgns.negative_sampling import NegativeSampler
from corpusvec.train.sgns.training import PairCorpus, train_epochs
from corpusvec.train.svd import compute_truncated_svd

WORD_COUNT = 200


def build_pairs(groups):
    contexts = np.array([context for _, contexts in groups for context in contexts], np.int32)
    starts = np.cumsum([0] + [len(contexts) for _, contexts in groups], dtype=np.int32)
    return Pairs(np.array([word for word, _ in groups], np.int32), starts, contexts, np.ones_like(contexts))


def apply_reference_update(h, contexts, positives, noise, negatives, learning_rate):
    """Update `contexts` in place, and return the update of `h` and the loss."""
    rows = [*positives, *noise]
    labels = np.array([1.0] * len(positives) + [0.0] * len(noise))
    weights = np.where(labels, 1, negatives * len(positives) / len(noise))
    predicted = expit(contexts[rows] @ h)
    coefficients = learning_rate * weights * (labels - predicted)
    hidden_update = coefficients @ contexts[rows]
    contexts[rows] += np.outer(coefficients, h)
    return hidden_update, -weights @ np.log(np.where(labels, predicted, 1 - predicted))


def get_step_negatives(noise, step, new_count, positive_count, negative_count, max_noise):
    available = noise[: steps.count_reserved_negatives(max_noise) + (step + 1) * new_count]
    return available[::-1][: negative_count + -(positive_count + negative_count) % steps.BLOCK_ROWS]


def make_keys(count, seed=1):
    return np.random.PCG64(seed).random_raw(count)


@pytest.mark.parametrize("dim", [1, 16, 50, 300])
@pytest.mark.parametrize(("negatives", "max_noise"), [(5, 20), (15, 7), (1, 60)])
@pytest.mark.parametrize("method", ["skip_gram", "cbow"])
def test_kernels_match_numpy(method, negatives, max_noise, dim):
    rng = np.random.default_rng(dim)
    learning_rate = 0.05
    groups = [(rng.integers(30), rng.choice(30, size, replace=False)) for size in (1, 3, 0, 10, 4, 23, 2)]
    pairs = build_pairs(groups)
    model = SgnsModel.allocate(WORD_COUNT, WORD_COUNT, dim)
    model.table[:, :dim] = rng.normal(0, dim**-0.25, (2 * WORD_COUNT, dim))
    words, contexts = model.words.astype(float), model.contexts.astype(float)
    before = model.table.copy()
    noise = 30 + rng.permutation(WORD_COUNT - 30).astype(np.int32)
    noise = noise[: steps.count_reserved_negatives(max_noise) + steps.count_new_negatives(pairs, method).sum()]

    expected_loss = step = 0
    for number, (word, window) in enumerate(groups):
        if method == "cbow" and len(window):
            samples = get_step_negatives(noise, number, 4, 1, min(negatives, max_noise), max_noise)
            hidden_update, loss = apply_reference_update(
                words[window].mean(axis=0), contexts, [word], samples, negatives, learning_rate
            )
            words[window] += hidden_update
            expected_loss += loss
        for start in range(0, len(window) if method == "skip_gram" else 0, steps.MAX_POSITIVES):
            positives = window[start : start + steps.MAX_POSITIVES]
            samples = get_step_negatives(
                noise, step, 2, len(positives), min(len(positives) * negatives, max_noise), max_noise
            )
            hidden_update, loss = apply_reference_update(
                words[word], contexts, positives, samples, negatives, learning_rate
            )
            words[word] += hidden_update
            expected_loss += loss
            step += 1

    workspace = steps.Workspace.allocate(dim, max_noise)
    loss = getattr(steps, f"update_{method}")(
        model.table.reshape(-1), WORD_COUNT, pairs, noise, negatives, max_noise, learning_rate, workspace
    )
    expected = np.vstack([words, contexts])
    # The kernels read the logistic function from a table.
    assert np.abs(model.table[:, :dim] - expected).max() < 0.01 * np.abs(expected - before[:, :dim]).max()
    assert loss == pytest.approx(expected_loss, rel=2e-3)
    assert not model.table[:, dim:].any()


@pytest.mark.parametrize("seed", range(4))
def test_sampler_follows_weights(seed):
    rng = np.random.default_rng(seed)
    weights = rng.pareto(1, 1 + 20 * seed) * (np.arange(1 + 20 * seed) != 3)
    noise = NegativeSampler(weights, make_keys(len(weights)))
    samples = np.bincount(noise.draw(make_keys(100_000, 2), np.full(100_000, 4, np.int32)), minlength=len(weights))
    expected = 400_000 * weights / weights.sum()
    assert (np.abs(samples - expected) <= 5 * np.sqrt(expected) + 1e-6).all()


def test_sampler_is_stable():
    rng, context_keys = np.random.default_rng(0), make_keys(5001)
    weights, order = rng.pareto(2, 5001) + 1, rng.permutation(5000)
    draw_arguments = make_keys(10_000, 2), np.ones(10_000, np.int32)
    before = NegativeSampler(weights, context_keys).draw(*draw_arguments)
    after = order[
        NegativeSampler(weights[order] * rng.normal(1, 0.003, 5000), context_keys[order]).draw(*draw_arguments)
    ]
    assert np.mean(before == after) > 0.9


def sample_corpus(counts, stream_count=3):
    """Return a corpus whose pairs are drawn in proportion to `counts`."""

    def iter_pairs(epoch, number):
        rng = np.random.default_rng([epoch, number])
        entries = rng.choice(counts.size, 20_000, p=counts.ravel() / counts.sum())
        words, contexts = np.array(np.divmod(entries, counts.shape[1]), np.int32)
        yield Pairs(words, np.arange(len(words) + 1, dtype=np.int32), contexts, np.ones_like(words))

    sizes = 20_000 * stream_count, counts.sum(axis=0)
    return PairCorpus(
        lambda epoch: [iter_pairs(epoch, n) for n in range(stream_count)], *sizes, *map(make_keys, counts.shape)
    )


COUNTS = np.random.default_rng(0).integers(5, 100, (12, 9))
PMI = np.log(COUNTS * COUNTS.sum() / np.outer(COUNTS.sum(axis=1), COUNTS.sum(axis=0)))


def make_model(words=12, contexts=9):
    model = SgnsModel.allocate(words, contexts, 20)
    model.initialize_randomly(make_keys(words))
    return model


@pytest.mark.parametrize("threads", [1, 4])
def test_scores_reach_shifted_pmi(threads):
    """Levy and Goldberg (2014): with enough dimensions, the optimum is PMI - ln k."""
    model, settings = make_model(), SgnsSettings(smoothing=1, threads=threads, alpha=0.02)
    reports = []
    list(train_epochs(model, sample_corpus(COUNTS), "sgns", settings, epochs=4, progress=lambda *n: reports.append(n)))
    assert np.abs(model.words @ model.contexts.T - (PMI - np.log(5))).mean() < 0.15
    assert model.losses[-1] < model.losses[0]
    assert reports[-1][0] == 1
    assert reports[-1][1].startswith("epoch 4/4, loss 2.")


@pytest.mark.parametrize("method", ["sgns", "cbow"])
def test_checkpoint_resumes_exactly(method):
    def train_model(model):
        return train_epochs(model, sample_corpus(COUNTS[:9]), method, SgnsSettings(threads=1), epochs=3)

    uninterrupted, stopped = make_model(9), make_model(9)
    resumed = SgnsModel.allocate(9, 9, 20)
    stream = io.BytesIO()
    list(train_model(uninterrupted))
    next(train_model(stopped))
    stopped.save(stream)
    resumed.restore(io.BytesIO(stream.getvalue()))
    assert len(list(train_model(resumed))) == 2
    assert np.array_equal(resumed.table, uninterrupted.table)
    assert resumed.losses == uninterrupted.losses


def test_svd_start_lowers_loss():
    counts = np.kron(np.eye(3, dtype=int), np.full((20, 20), 30)) + 1
    pmi = np.log(counts * counts.sum() / np.outer(counts.sum(axis=1), counts.sum(axis=0)))
    cold, warm = make_model(60, 60), SgnsModel.allocate(60, 60, 20)
    warm.initialize_from_svd(compute_truncated_svd(sparse.csr_array(np.maximum(pmi, 0)), 20), negatives=5)
    for model in cold, warm:
        list(train_epochs(model, sample_corpus(counts, 1), "sgns", SgnsSettings(threads=1, alpha=0.005), epochs=1))
    assert warm.losses[0] < 0.8 * cold.losses[0]


@pytest.fixture(scope="module")
def trained_model():
    """A model in which word 4 has no pairs."""
    counts = COUNTS[:9].copy()
    counts[4] = 0
    model = make_model(9)
    list(train_epochs(model, sample_corpus(counts, 1), "sgns", SgnsSettings(), epochs=1))
    return model


def test_untrained_word_is_zero(trained_model):
    words, _ = trained_model.extract_vectors(SgnsSettings().with_method_defaults("sgns"), contexts_are_words=True)
    assert not words[4].any()


def test_skip_gram_is_centered(trained_model):
    words, _ = trained_model.extract_vectors(SgnsSettings().with_method_defaults("sgns"), contexts_are_words=True)
    assert np.allclose(words.sum(axis=0), 0, atol=1e-5)


def test_add_contexts(trained_model):
    settings = SgnsSettings(add_contexts=True).with_method_defaults("cbow")
    words, contexts = trained_model.extract_vectors(settings, contexts_are_words=True)
    assert np.array_equal(words[0], trained_model.words[0] + contexts[0])


def test_divergence_is_reported():
    model = make_model()
    model.table[3, 0] = np.inf
    with pytest.raises(CorpusvecError, match="diverged in epoch 1"):
        list(train_epochs(model, sample_corpus(COUNTS), "sgns", SgnsSettings(), epochs=1))


def test_empty_corpus_is_rejected():
    corpus = PairCorpus(lambda epoch: [[build_pairs([(0, []), (1, [])])]], 2, COUNTS[0], *map(make_keys, COUNTS.shape))
    with pytest.raises(CorpusvecError, match="no word has a context"):
        list(train_epochs(make_model(), corpus, "sgns", SgnsSettings(), epochs=1))


@pytest.fixture(scope="module")
def plain_and_whitened():
    model = SgnsModel.allocate(WORD_COUNT, WORD_COUNT, 8)
    model.words[:], model.contexts[:] = np.random.default_rng(0).normal(size=(2, WORD_COUNT, 8)) * np.arange(1, 9)
    model.trained[:] = True
    return [model.extract_vectors(SgnsSettings(whiten=power), contexts_are_words=True) for power in (0, 0.5)]


def test_whitening_preserves_scores(plain_and_whitened):
    plain, whitened = plain_and_whitened
    assert np.allclose(plain[0] @ plain[1].T, whitened[0] @ whitened[1].T, atol=1e-3)


def test_whitening_equalizes_variances(plain_and_whitened):
    plain, whitened = plain_and_whitened
    assert np.linalg.cond(whitened[0]) < np.linalg.cond(plain[0]) / 3
