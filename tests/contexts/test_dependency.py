import numpy as np
import pyarrow as pa
import pytest

from corpusvec.contexts.dependency import collapse_arcs, extract_dependency_pairs


def extract_pairs(*sentences, rare=()):
    """Return the pairs of sentences of `word,head,label[,tag]` tokens. Punctuation is the empty word."""
    tokens = [[*token.split(","), "_"][:4] for sentence in sentences for token in sentence.split()]
    words, heads, labels, tags = zip(*tokens, strict=True)
    starts = np.cumsum([0] + [len(sentence.split()) for sentence in sentences], dtype=np.int32)
    columns = [pa.array(column).dictionary_encode() for column in (words, labels, tags)]
    vocabulary = sorted(set(words) - {"", *rare})
    ids = np.array([vocabulary.index(word) if word in vocabulary else -1 for word in words], np.int32)
    labelled = extract_dependency_pairs(ids, *collapse_arcs(starts, np.array(heads, np.int32), *columns))
    word_ids, context_ids, _ = labelled.pairs.flatten()
    names = labelled.label_names.take(labelled.labels).to_pylist()
    return sorted(
        f"{vocabulary[word_id]} {vocabulary[context_id]}/{name}"
        for word_id, context_id, name in zip(word_ids, context_ids, names, strict=True)
    )


def expand_arcs(arcs):
    """Return the forward and inverse pairs of comma-separated `head label modifier` arcs."""
    triples = [arc.split() for arc in arcs.split(", ") if arc]
    return sorted(
        [f"{head} {modifier}/{label}" for head, label, modifier in triples]
        + [f"{modifier} {head}/{label}-1" for head, label, modifier in triples]
    )


@pytest.mark.parametrize("ending", ["with,3,prep telescope,5,pobj", "with,6,case telescope,3,obl"])
def test_paper_example(ending):
    assert extract_pairs(f"australian,2,amod scientist,3,nsubj discovers,0,root star,3,dobj {ending} ,3,punct") == [
        "australian scientist/amod-1",
        "discovers scientist/nsubj",
        "discovers star/dobj",
        "discovers telescope/prep_with",
        "scientist australian/amod",
        "scientist discovers/nsubj-1",
        "star discovers/dobj-1",
        "telescope discovers/prep_with-1",
    ]


CASES = {
    "agent": ("eaten,0,ROOT by,1,agent mice,2,pobj", "eaten prep_by mice"),
    "dative": ("gave,0,ROOT to,1,dative her,2,pobj", "gave prep_to her"),
    "bare dative": ("gave,0,ROOT her,1,dative", "gave dative her"),
    "no object": ("won,0,ROOT by,1,prep running,2,pcomp", "won prep by, by pcomp running"),
    "modified preposition": ("left,0,ROOT right,3,advmod after,1,prep noon,3,pobj", "left prep_after noon"),
    "preposition on a preposition": (
        "ran,0,ROOT from,1,prep dawn,2,pobj to,2,prep dusk,4,pobj",
        "ran prep_from dawn, ran prep_to dusk",
    ),
    "first of two cases": ("ran,0,root out,4,case of,4,case town,1,obl", "ran prep_out town"),
    "fixed": ("fell,0,root because,4,case of,2,fixed ice,1,obl", "fell prep_because ice"),
    "possessive": ("kim,3,nmod:poss 's,1,case dog,0,root", "dog nmod:poss kim, kim case 's"),
    "possessive under nmod": ("kim,3,nmod 's,1,case dog,0,root", "dog nmod kim, kim case 's"),
    "copula": ("is,3,cop in,3,case paris,0,root", "paris cop is, paris case in"),
    "spanish": ("fue,0,root de,4,case el,4,det pueblo,1,obl:arg", "fue prep_de pueblo, pueblo det el"),
    "czech": ("šel,0,root s,3,case psem,1,obl", "šel prep_s psem"),
    "chinese": ("在,2,case 北京,4,nmod:prep 里,2,case 住,0,ROOT", "住 prep_在 北京"),
    "的": ("我,3,nmod:assmod 的,1,case 猫,0,ROOT", "猫 nmod:assmod 我, 我 case 的"),
    "tagged particle": ("副,2,case,PART 总统,3,nmod 府,0,root", "府 nmod 总统, 总统 case 副"),
    "kept punctuation": ("go,0,ROOT !,1,punct", ""),
    "slash": ("tea,0,ROOT w/o,1,prep milk,2,pobj", "tea prep_w_o milk"),
    "cycle": ("a,2,prep b,1,prep x,1,pobj y,2,pobj", ""),
}


@pytest.mark.parametrize("case", CASES)
def test_collapsing(case):
    assert extract_pairs(CASES[case][0]) == expand_arcs(CASES[case][1])


def test_sentences_are_independent():
    sentences, arcs = zip(*CASES.values(), strict=True)
    assert extract_pairs(*sentences) == expand_arcs(", ".join(arcs))


def test_rare_preposition_labels_arc():
    sentence = "old,2,amod oak,0,ROOT betwixt,2,prep hills,3,pobj"
    assert extract_pairs(sentence, rare=["old", "betwixt"]) == expand_arcs("oak prep_betwixt hills")
