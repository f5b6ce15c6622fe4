"""Language-specific tokenization rules. An unlisted language uses the defaults of `Language`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


def _split_words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


@dataclass(frozen=True)
class Language:
    """The tokenization rules of one language."""

    segmenter: Literal["spaces", "chinese", "japanese", "korean", "icu"] = "spaces"
    """The word segmentation method. See `segmenters.py`."""
    abbreviations: tuple[str, ...] = _split_words("Dr Prof St etc vs")
    """Words that keep their trailing period, which then does not end the sentence."""
    shortened: str = ""
    """A pattern for ordinals and other abbreviations, whose period ends a sentence only before one of `openers`."""
    openers: tuple[str, ...] = ()
    """Words that are capitalized only at the start of a sentence."""
    starts_with_capital: bool = False
    """Whether a period between a word and a lowercase word is treated as part of an abbreviation or ordinal."""
    needs_marks: bool = False
    """Whether Arabic or Hebrew vowel marks are part of the standard orthography."""
    clitics: tuple[str, ...] = ()
    """Suffixes that are split off as separate words."""
    elisions: tuple[str, ...] = ()
    """Words that attach to the next word with an apostrophe, and are split off."""
    lowercase: Mapping[str, str] = field(default_factory=dict)
    """Lowercase mappings that differ from Unicode's default."""
    stop_words: frozenset[str] = frozenset()
    """Function words. They remain in the corpus, but are omitted from descriptions."""


_DEFAULT = Language()
_TURKIC = Language(lowercase={"I": "ı", "İ": "i"})

_LANGUAGES = {
    "en": Language(
        abbreviations=_split_words(
            "Mr Mrs Ms Messrs Dr Prof St Mt Ft Jr Sr Gen Gov Sen Rep Rev Lt Col Sgt Capt Adm Inc Ltd Co co Corp Bros "
            "Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec Calif Ph.D vs v c p pp cf approx"
        ),
        clitics=_split_words("n't 's 're 've 'll 'd 'm"),
        stop_words=frozenset(
            _split_words(
                "a about after all also an and any are as at be because been before being between both but by can "
                "could did do does during each for from had has have he her his how i if in into is it its may more "
                "most no not of on one only or other our over she should so some such than that the their them then "
                "there these they this those through to under up was we were what when where which while who whose "
                "will with would you your 's n't almost although am cannot even him however itself me must my once "
                "ought shall themselves though very whether whom"
            )
        ),
    ),
    "es": Language(
        abbreviations=_split_words(
            "Sr Sra Srta Sres Dr Dra Dña Prof Ud Uds Sto Sta Gral Av Avda EE UU a d c p pág núm aprox"
        ),
        stop_words=frozenset(
            _split_words(
                "a al algo ante como con cual cuando de del desde donde durante e el ella ellos en entre era es esa "
                "ese esta este esto estos está fue fueron ha han hasta hay la las le les lo los más muy ni no o otra "
                "otro para pero por porque que qué se ser si sin sobre son su sus también todo u un una unas unos y "
                "ya él aquel aquella así aun aunque cada haber había habían misma mismo otras otros puede pueden sido "
                "siendo sino sí tal tan tanto todas todos tras uno"
            )
        ),
    ),
    "zh": Language(
        segmenter="chinese",
        stop_words=frozenset(
            _split_words(
                "的 了 是 在 和 与 及 或 也 都 而 但 并 又 就 为 于 以 之 其 中 有 被 把 从 对 由 等 这 那 该 此 "
                "他 她 它 我 你 一个 一种 以及 所 着 过 到 不 个"
            )
        ),
    ),
    "az": _TURKIC,
    # These languages write ordinals with a period, followed by a lowercase noun.
    **dict.fromkeys(
        _split_words("bs cs da et fi hr hu is lv nb nn no pl sk sl sr"), Language(starts_with_capital=True)
    ),
    **dict.fromkeys(["km", "lo", "my", "th"], Language(segmenter="icu")),
    **dict.fromkeys(["ks", "yi"], Language(needs_marks=True)),
    **dict.fromkeys(["gan", "lzh", "wuu", "yue"], Language(segmenter="chinese")),
    "ca": Language(elisions=_split_words("l d m n s t")),
    "de": Language(
        abbreviations=_split_words("Dr Prof St Nr bzw ca usw vgl z d u"),
        shortened=(
            r"(?:\d{1,2}\.)?\d{1,3}|[IVXL]+|[a-z]|\pL+str|Str|Abb|Abs|Abt|Anm|Art|Aufl|Bd|Bde|Bez|Bsp|Chr|Co|Dipl|Fa|"
            "Fr|Frl|Gebr|Hl|Hr|Hrsg|Ing|Jh|Jhd|Jr|Kap|Kfm|Mio|Mill|Mr|Mrd|Mrs|Ms|Min|Mt|No|Op|Pkt|Sek|Sr|Std|Tab|Tel|"
            "Tsd|Vgl|Vol|Ziff|Jan|Feb|Febr|Apr|Aug|Sep|Sept|Okt|Nov|Dez|allg|bes|bspw|bzgl|dt|ehem|eigtl|einschl|engl|"
            "etc|ev|evtl|exkl|ff|franz|frz|geb|gegr|gem|gest|ggf|griech|hl|inkl|insb|ital|jun|kath|kgl|lat|lt|max|med|"
            "min|mind|nat|op|phil|rd|rer|resp|röm|russ|sen|sog|span|urspr|verh|vs|zzgl"
        ),
        openers=_split_words(
            "Der Die Das Den Dem Des Ein Eine Einen Einem Einer Er Sie Es Ich Wir Man Sein Seine Ihr Ihre Dies Diese "
            "Dieser Dieses Im In Am An Auf Aus Ab Bei Beim Bis Durch Für Mit Nach Seit Um Unter Von Vom Vor Zu Zum Zur "
            "Als Auch Aber Und Doch Da Dabei Daher Damit Danach Dann Dort Hier Heute So Später Während Wenn Wie Zudem "
            "Außerdem Anschließend Nachdem Allerdings Jedoch"
        ),
        starts_with_capital=True,
    ),
    "fr": Language(elisions=_split_words("l d j m n s t c qu jusqu lorsqu puisqu")),
    "it": Language(elisions=_split_words("l d c un all dall dell nell sull quest")),
    "ja": Language(segmenter="japanese"),
    "ko": Language(segmenter="korean"),
    "ru": Language(
        shortened=(
            "(?i:[бвгдеклнопрстуфхчэ]|гг|вв|др|пр|им|ул|пер|просп|пл|наб|обл|пос|дер|оз|стр|см|ср|рис|табл|гл|ст|тт|"
            "изд|ред|сост|напр|ок|род|ум|тыс|млн|млрд|руб|коп|долл|кв|корп|чел|св|проф|акад|доц|ген|тов|зам|тел|англ|"
            "нем|фр|франц|лат|греч|исп|итал|рус|укр|белор|польск|кит|яп|араб|букв|сокр|урожд)"
        ),
        openers=_split_words(
            "Он Она Оно Они Я Мы Вы Его Её Ее Их Это Этот Эта Эти В Во На С Со К По Из За От До При Для После Но А И "
            "Однако Также Там Здесь Тогда Затем Потом Позже Когда Если Как Так Кроме Согласно Был Была Были"
        ),
        starts_with_capital=True,
    ),
    "tr": _TURKIC,
}


def get_language(code: str) -> Language:
    """Return the rules for the language `code`, or the defaults if it is not listed."""
    return _LANGUAGES.get(code, _DEFAULT)
