import pytest

from corpusvec.text.markup.wrapping import is_wrapped

CHINESE_REVIEWS = [
    "这家酒店的位置很好。房间也很干净，服务员态度不错",
    "笔记本的散热不太好。用了一个小时就很烫手，声音也大",
    "这本书写得非常感人。孩子看了以后很喜欢，每天都要读",
    "早餐的品种实在太少。价格却不便宜，下次不会再来住了",
]
REVIEW = "The battery died in a week. I asked for a new one and they sent the wrong model twice"
RECORDS = {
    "two-reviews": [
        "I bought this phone last week and the battery is already dead",
        "the screen is great but the speaker is too quiet.",
    ],
    "truncated-chinese": [(review * 2)[:40] for review in CHINESE_REVIEWS] * 2,
    "truncated-and-short-chinese": [(review * 2)[:length] for review in CHINESE_REVIEWS for length in (40, 40, 40, 20)],
    "truncated-english": [REVIEW[:70]] + [REVIEW.lower()[:70]] * 11,
}


@pytest.mark.parametrize("kind", RECORDS)
def test_similar_records_are_not_wrapped(kind):
    assert not is_wrapped([*RECORDS[kind], ""])
