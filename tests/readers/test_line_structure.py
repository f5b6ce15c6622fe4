import pytest

from corpusvec.errors import CorpusvecError
from tests.dumps import read_texts, write_file

SENTENCES = ["The bridge opened in spring.", "A choir sang on the bank.", "Rain spoiled it.", "Nobody minded much."]


def make_lines(template, count=24, labels=("pos", "neg")):
    return "".join(
        template.format(number=index + 10, label=labels[index % 2], text=SENTENCES[index % 4]) + "\n"
        for index in range(count)
    )


STRUCTURED = {
    "fasttext": "__label__garden __label__soil-care How deep?\n__label__tools Which spade?\n__label__garden When?\n",
    "fasttext-last": make_lines("{text} __label__{label}"),
    "leipzig": make_lines("{number}\t{text}", 4),
    "id-space": make_lines("{number} {text}", 4),
    "utterance-ids": make_lines("spk1-utt{number} {text}"),
    "verses": make_lines("1:{number} {text}"),
    "label-tab": make_lines("{label}\t{text}"),
    "label-last": make_lines("{text}\t{label}"),
    "label-comma": make_lines("{label},{text}"),
    "label-chinese": make_lines("{label}\t房间很干净。", labels=("体育", "财经")),
    "bars": make_lines("{number}|{text}|{label}"),
    "speakers": make_lines("{label}: {text}", labels=("Zork Blim", "Quux")),
    "speakers-chinese": make_lines("{label}：明天见，别迟到。", labels=("甲", "乙")),
    "tagged": "我们/r  今天/t  参观/v  了/u  [城南/ns  图书馆/n]nt  。/w\n孩子/n  们/k  很/d  高兴/a  。/w\n",
    "tagged-underscore": "The_DT goats_NNS climbed_VBD ._.\nRain_NN fell_VBD on_IN them_PRP ._.\n",
    "vertical": "Well-fed\tJJ\twell-fed\ngoats\tNNS\tgoat\nclimbed\tVBD\tclimb\n.\tSENT\t.\n</s>\n",
    "conll": "Goats NNS B-NP O\nclimbed VBD B-VP O\nSnowdon NNP B-NP B-LOC\n\nRain NN B-NP O\n",
    "characters": "我 O\n在 O\n北 B-LOC\n京 I-LOC\n",
    "srt": "1\n00:00:01,000 --> 00:00:03,500\nWe leave\nnow.\n\n2\n00:00:04,000 --> 00:00:06,000\n<i>Oars.</i>\n",
    "vtt": "WEBVTT\n\n" + make_lines("00:{number}.000 --> 00:{number}.900\n{text}\n"),
    "lyrics": make_lines("[00:{number}.50]{text}"),
    "chat": make_lines("03/04/21, 09:{number} - Zork Blim: {text}", 3),
    "chat-header": make_lines("{label} 2021-04-03 09:{number}:00\n{text}\n"),
    "irc": make_lines("<{label}> {text}"),
    "syslog": make_lines("Jan 12 06:25:{number} host cron[7]: {text}"),
    "access-log": make_lines('10.0.0.{number} - - [10/Oct/2020:13:55:36 +0000] "GET /a HTTP/1.1" 200 17'),
}
UNSTRUCTURED = {
    "prose": make_lines("{text}"),
    "poem": "And the rain fell,\nAnd the wind rose,\nAnd the lamps went out;\n" * 8,
    "numbered-list": make_lines("{number}. {text}"),
    "bullets": make_lines("-\t{text}"),
    "indented": make_lines("\t{text}"),
    "quantities": "2 cups of flour\n3 eggs\n1 spoon of salt\n",
    "times-in-sentences": make_lines("We met at 10:{number} by the bridge."),
    "links": make_lines("post {number} http://example.org/a"),
    "replies": make_lines("@user{number} {text}"),
    "slashes": "Take the bus and/or the tram at 30 km/h.\n" * 5,
    "segmented": "我们 今天 参观 了 图书馆 。\n孩子 们 很 高兴 。\n" * 10,
    "baskets": make_lines("768{number} 39494 25186A 75539"),
    "baskets-tab": make_lines("768{number}\t39494\t75539"),
    "named-items": make_lines("item_{number} item_3 item_4"),
    "sentence-pairs": make_lines("She said that it was so.\tHe said that it was not."),
}


@pytest.mark.parametrize("kind", STRUCTURED)
def test_structure_is_rejected(tmp_path, kind):
    with pytest.raises(CorpusvecError, match=r"corpus is not plain prose.*documents\.format="):
        read_texts(write_file(tmp_path / "corpus", STRUCTURED[kind]))


@pytest.mark.parametrize("kind", UNSTRUCTURED)
def test_prose_and_items_are_read(tmp_path, kind):
    content = UNSTRUCTURED[kind]
    assert " ".join(read_texts(write_file(tmp_path / "corpus", content))).split() == content.split()


@pytest.mark.parametrize("tags", [("NNS", "VBD"), ("k1gMnPc1", "k5eAaImAgMnP")])
def test_vertical_xml_is_rejected(tmp_path, tags):
    content = "<doc>\n<s>\ngoats\t{}\nclimbed\t{}\n</s>\n</doc>\n".format(*tags)
    with pytest.raises(CorpusvecError, match="corpus is a vertical corpus"):
        read_texts(write_file(tmp_path / "corpus", content))


def test_format_text_skips_the_check(tmp_path):
    content = STRUCTURED["fasttext"]
    assert read_texts(write_file(tmp_path / "corpus", content), format="text") == content.splitlines()


@pytest.mark.parametrize(("kind", "column"), [("leipzig", 2), ("label-last", 1), ("label-comma", 2), ("bars", 2)])
def test_suggested_column_has_the_text(tmp_path, kind, column):
    file = write_file(tmp_path / "corpus", STRUCTURED[kind])
    with pytest.raises(CorpusvecError, match=f"documents.text_column={column} "):
        read_texts(file)
    assert read_texts(file, text_column=column)[:4] == SENTENCES
