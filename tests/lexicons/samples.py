"""Small synthetic lexicons in the distribution formats of the real ones."""

CILIN = """\
Aa01A01= 人 人士
Aa01A02= 人类 众生
Aa01A03# 大人 小孩
Aa01B01= 群众 人士
Aa02A01@ 自己
Ab01A01= 男人 男子
Ba01A01= 东西 物品
"""

SEMEMES = """\
    0  entity|实体        0
    1  animal|动物        0
    2  beast|走兽         1
    3  bird|禽            1
    4  tool|用具          0
    5  value|值           5
    6  big|大             5
    7  small|小           5
"""

GLOSSARY = """\
狗          \tN    \tbeast|走兽
犬          \tN    \tbeast|走兽
鸟          \tN    \tbird|禽
鸡          \tN    \tbird|禽,modifier=small|小
笼子        \tN    \ttool|用具,#bird|禽
巨大        \tADJ  \tvalue|值,big|大
微小        \tADJ  \tvalue|值,small|小
狗          \tN    \ttool|用具,(玩具)
的          \tSTRU \t{value}
"""

LMF = """\
<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE LexicalResource SYSTEM "http://globalwordnet.github.io/schemas/WN-LMF-1.0.dtd">
<LexicalResource xmlns:dc="http://purl.org/dc/elements/1.1/">
<Lexicon id="t" label="Test" language="es" email="" license="" version="1">
<LexicalEntry id="e1"><Lemma writtenForm="perro" partOfSpeech="n"/><Sense id="s1" synset="dog"/></LexicalEntry>
<LexicalEntry id="e2"><Lemma writtenForm="can" partOfSpeech="n"/><Sense id="s2" synset="dog"/></LexicalEntry>
<LexicalEntry id="e3"><Lemma writtenForm="animal" partOfSpeech="n"/><Sense id="s3" synset="animal"/></LexicalEntry>
<LexicalEntry id="e4"><Lemma writtenForm="alto" partOfSpeech="a"/>
<Sense id="s4" synset="tall"><SenseRelation relType="antonym" target="s5"/></Sense></LexicalEntry>
<LexicalEntry id="e5"><Lemma writtenForm="bajo" partOfSpeech="a"/><Sense id="s5" synset="short"/></LexicalEntry>
<Synset id="dog" ili="" partOfSpeech="n"><Definition>animal que ladra</Definition>
<SynsetRelation relType="hypernym" target="animal"/></Synset>
<Synset id="animal" ili="" partOfSpeech="n"/>
<Synset id="tall" ili="" partOfSpeech="a"/>
<Synset id="short" ili="" partOfSpeech="a"/>
</Lexicon>
</LexicalResource>
"""

# Each synset's lemmas, pointers to other synsets by index, and gloss.
SYNSETS = [
    (["animal"], [("~", 1, "0000")], "a living thing"),
    (["dog", "hound"], [("@", 0, "0000")], "an animal that barks"),
    (["day"], [("!", 3, "0101")], "the light hours"),
    (["night"], [("!", 2, "0101")], "the dark hours"),
]
_LINE_BYTES = 120


def write_cilin(directory, encoding="gbk"):
    (directory / "cilin.txt").write_text(CILIN, encoding)
    return directory / "cilin.txt"


def write_hownet(directory):
    (directory / "WHOLE.DAT").write_text(SEMEMES, "gbk")
    (directory / "Antonym.txt").write_text("- Antonym\n  ├ big|大     small|小\n", "gbk")
    (directory / "glossary.dat").write_text(GLOSSARY, "gbk", newline="\r\n")
    return directory / "glossary.dat"


def write_wordnet(directory):
    """A synset's id is its byte offset, so all lines are padded to the same length."""
    directory.mkdir()
    for part in "noun", "verb", "adj", "adv":
        for name in f"data.{part}", f"index.{part}", f"{part}.exc":
            (directory / name).touch()
    data, index = [], []
    for position, (lemmas, pointers, gloss) in enumerate(SYNSETS):
        words = " ".join(f"{lemma} 0" for lemma in lemmas)
        links = " ".join(
            f"{symbol} {target * _LINE_BYTES:08} n {lemma_numbers}" for symbol, target, lemma_numbers in pointers
        )
        line = f"{position * _LINE_BYTES:08} 03 n {len(lemmas):02x} {words} {len(pointers):03} {links} | {gloss}"
        data.append(line.ljust(_LINE_BYTES - 1) + "\n")
        index += [f"{lemma} n 1 0 1 0 {position * _LINE_BYTES:08}\n" for lemma in lemmas]
    (directory / "data.noun").write_text("".join(data))
    (directory / "index.noun").write_text("".join(sorted(index)))
    return directory
