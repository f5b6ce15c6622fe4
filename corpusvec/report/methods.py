"""The corpus name and the methods paragraph of a report, from the manifests of the run's stages."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

Manifests = Mapping[str, Mapping[str, Any]]
"""The manifest of each stage of a run, by stage name."""

_MAX_LISTED_NAMES = 3
_METHOD_NAMES = {
    "wmf": "weighted alternating least squares (Hu, Koren and Volinsky 2008) on pointwise mutual information",
    "svd": "truncated SVD of shifted positive pointwise mutual information (Levy, Goldberg and Dagan 2015)",
    "sgns": "skip-gram with negative sampling (Mikolov et al. 2013)",
    "cbow": "CBOW with negative sampling (Mikolov et al. 2013)",
    "emf": "explicit matrix factorization (Li et al. 2015)",
    "kbemf": "KbEMF (Chen and Jing 2017)",
    "dewe": "DEWE, which completes the matrix of shifted positive pointwise mutual information from word descriptions",
}


def format_corpus_name(files: Sequence[str]) -> str:
    """Name the corpus of `files` by its file or directory names. Full paths stay out of a page that is shared."""
    paths = [PurePosixPath(file) for file in files]
    if len(paths) <= _MAX_LISTED_NAMES:
        return _join_words([path.name for path in paths])
    directories = list(dict.fromkeys(path.parent for path in paths))
    if len(directories) > _MAX_LISTED_NAMES:
        common = (parent for parent in paths[0].parents if all(path.is_relative_to(parent) for path in directories))
        directories = [next(common, PurePosixPath())]
    names = _join_words(["/".join(directory.parts[-2:]).lstrip("/") for directory in directories])
    return f"{names} ({len(paths):,} files)" if names else f"{len(paths):,} files"


def describe_methods(manifests: Manifests, corpus_name: str, default_subsample: float) -> str:
    """Write a paragraph that states how the vectors of a run were made.

    Args:
        manifests: The manifests of a finished run.
        corpus_name: How to refer to the corpus.
        default_subsample: The threshold that applies to this corpus if `contexts.subsample` is unset.

    Returns:
        The paragraph as plain text.
    """
    return " ".join(
        [
            *_describe_corpus(manifests, corpus_name),
            _describe_contexts(manifests, default_subsample),
            _describe_training(manifests),
            *_describe_later_steps(manifests),
            *_describe_groups_and_replicates(manifests),
        ]
    )


def _describe_corpus(manifests: Manifests, corpus_name: str) -> Iterator[str]:
    documents, tokens, vocabulary = (manifests[name] for name in ("documents", "tokens", "vocabulary"))
    rules = tokens["settings"]
    version = manifests["vectors"]["libraries"]["corpusvec"]
    after = " after the removal of duplicates" if documents["settings"]["deduplicate"] else ""
    yield (
        f"Word vectors were trained with corpusvec {version} on {corpus_name}: {documents['counters']['kept']:,} "
        f"documents{after}, with {tokens['counters']['tokens']:,} tokens."
    )
    if documents["settings"]["markup"] == "tokens":
        yield "Tokens were used as given."
    else:
        is_removed = {
            "punctuation": rules["punctuation"] == "drop",
            "numbers": rules["numbers"] == "drop",
            "personal identifiers": rules["drop_identifiers"] and not rules["segmented"],
        }
        removed = _join_words([name for name, value in is_removed.items() if value])
        is_applied = {
            "split at whitespace" if rules["segmented"] else "tokenized": True,
            "lowercased": rules["lowercase"],
            "converted to Simplified Chinese": rules["simplify"] and rules["lang"] == "zh",
            f"stripped of {removed}": removed,
        }
        steps = [step for step, value in is_applied.items() if value]
        yield f"The text (language {rules['lang']}) was {_join_words(steps)}."
        if rules["numbers"] == "mask":
            yield "All numbers were replaced by one token."
    counters, settings = vocabulary["counters"], vocabulary["settings"]
    entries = f"words, including {counters['phrases']:,} phrases," if counters.get("phrases") else "words"
    rank = " most frequent" if counters["words"] == settings["max_size"] else ""
    minimum = f"a count of at least {settings['min_count']}"
    yield f"The vocabulary was the {counters['words']:,}{rank} {entries} with {minimum}."


def _describe_contexts(manifests: Manifests, default_subsample: float) -> str:
    settings = manifests["vectors"]["settings"].get("contexts") or manifests["cooccurrence"]["settings"]
    if settings["kind"] == "dependency":
        model = PurePosixPath(manifests["parses"]["settings"].get("model", "")).name or "the corpus's own annotation"
        contexts = f"syntactic dependencies (Levy and Goldberg 2014) from {model}"
    else:
        positions = ", distinguished by position" if settings["positional"] else ""
        contexts = (
            f"the {_format_count(settings['window'], 'word')} on each side within a sentence, "
            f"with {settings['weighting']} weighting{positions}"
        )
    threshold = default_subsample if settings["subsample"] is None else settings["subsample"]
    subsampling = f"were subsampled with threshold {threshold:.2g}" if threshold else "were not subsampled"
    return f"Contexts were {contexts}; frequent words {subsampling}."


def _describe_training(manifests: Manifests) -> str:
    settings = manifests["vectors"]["settings"]
    method = settings["method"]
    parameters = []
    match method:
        case "wmf":
            parameters += [f"{settings['sweeps']} sweeps", f"counts weighted to the power {settings['power']:g}"]
        case "svd":
            parameters += [f"singular values to the power {settings['power']:g}"]
        case "sgns" | "cbow":
            parameters += [
                _format_count(settings["epochs"], "epoch"),
                _format_count(settings["negatives"], "negative sample"),
            ]
            parameters += [f"learning rate {settings['alpha']:g}"]
            if settings["start"] != "random":
                parameters += [f"initialization by {'wmf' if 'wmf' in settings else 'svd'}"]
        case "emf" | "kbemf":
            parameters += [_format_count(settings["emf"]["negatives"], "negative sample")]
            if lexicons := settings["emf"].get("lexicons"):
                parameters += [f"links from {_join_file_names(lexicons)}"]
        case "dewe":
            parameters += [f"form {settings['dewe']['form']}"]
    if method in ("wmf", "svd", "dewe"):
        sppmi = manifests["sppmi"]["settings"]
        parameters += [f"shift {sppmi['shift']:g}", f"context smoothing {sppmi['smoothing']:g}"]
    parameters += [f"random seed {settings['seed']}"]
    fit = f"Vectors of {settings['dim']} dimensions were fitted by {_METHOD_NAMES[method]}"
    return f"{fit}, with {_join_words(parameters)}."


def _describe_later_steps(manifests: Manifests) -> Iterator[str]:
    settings, counters = manifests["vectors"]["settings"], manifests["vectors"]["counters"]
    if weight := settings["characters"]["weight"]:
        yield f"Each vector was then moved towards those of morphologically related words, with weight {weight:g}."
    if "prior" in settings:
        yield f"The vectors were aligned and merged with pretrained vectors that shared {counters['shared']:,} words."
    if "teacher" in counters:
        yield f"The sentence encoder {counters['teacher']} was distilled into them."
    if "contrastive" in settings:
        yield (
            "They were trained for search on the corpus's passages, with a contrastive loss for "
            f"{_format_count(settings['contrastive']['epochs'], 'epoch')}, which gave {counters['dim']} dimensions."
        )
    if "retrofitted" in manifests:
        retrofit = manifests["retrofitted"]["settings"]
        form = "" if retrofit["form"] == "faruqui" else "a multi-source variant of "
        yield (
            f"They were retrofitted to {_join_file_names(retrofit['lexicons'])} by {form}the method of Faruqui et al. "
            f"(2015), in {_format_count(retrofit['iterations'], 'iteration')}."
        )


def _describe_groups_and_replicates(manifests: Manifests) -> Iterator[str]:
    if groups := manifests["documents"]["counters"].get("groups"):
        yield (
            f"The documents formed {_format_count(len(groups), 'group')}, whose vectors were estimated in the same "
            "space by embedding regression (Rodriguez, Spirling and Stewart 2023), with shrinkage for rare words."
        )
    if replicate_count := manifests["vectors"]["settings"].get("replicates"):
        yield (
            f"Training was repeated on {replicate_count} bootstrap resamples of the documents, and a similarity's 95% "
            "interval is the estimate plus and minus Student's t times the standard deviation over the resamples, "
            "widened by a calibration factor of 1.25."
        )


def _format_count(count: float, noun: str) -> str:
    return f"{count:g} {noun}{'' if count == 1 else 's'}"


def _join_file_names(paths: Sequence[str]) -> str:
    return _join_words([PurePosixPath(path).name for path in paths])


def _join_words(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
