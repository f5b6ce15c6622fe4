"""Converts Weibo posts to prose, removing handles, contact details, link labels and boilerplate."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import regex

from corpusvec.text.markup.contacts import remove_emails, remove_identifiers
from corpusvec.text.strings import decode_entities, remove_escape_sequences, replace_all, substitute, transform_matching

_SPACE = r"[\t\pZ]"
# As on Weibo, a handle extends to the first character that is invalid in a handle.
_HANDLE = r"[\pL\pN\pM_＿\-－·•・]+(?:\.[A-Za-z0-9_]+)*"
# In a reply or repost, the colon delimits the handle, so almost any character is accepted.
_HANDLE_AND_COLON = r"[^\s@＠:：，。！？]{1,30} ?[:：]"
_AUTHOR = rf"{_SPACE}*[@＠] ?(?:{_HANDLE_AND_COLON}|{_HANDLE})"
_REPLY = "(?:回复|回覆|回復|(?i:reply))"
# A URL ends at the `//` that introduces a repost.
_URL = r"(?i:https?[:：]/*|www\.|\bt\.cn/)(?:[!-.0-?A-Z^-~]+/?)*"
_LINK_LABEL = r"O?(?:网页链接|網頁連結)|展开全文c?|收起全文d?|查看图片|评论配图|(?:\.\.\.|…)全文"
# A video link's label starts with the uploader's handle, without `@`. Other sites' labels match only after an icon.
_VIDEO = "的(?:微博|秒拍|酷燃|美拍|优酷|快手|抖音|火山|一直播|小咖秀|晃咖|哔哩哔哩)(?:视频|直播|投票|故事)"
_WEIBO_VIDEO = "的(?:微博|秒拍|酷燃|美拍)(?:视频|直播|投票|故事)"
_BOILERPLATE_LINE = (
    "(?:转发|轉發)(?:微博)?|(?i:repost(?: weibo)?)|分享图片|分享圖片|分享视频|图片评论|转发图片|全文|原图|"
    "(?:抱歉，)?[此该]微博已被.*删除.*|抱歉，(?:作者已设置|由于作者设置|[此该]微博).*"
)

# The labels that weiboSpider adds to a repost, and the weibo.cn links that it leaves after a text.
_CRAWLER_LABELS = (
    rf"(?m)(?:^|{_SPACE})(?:原始用户[:：]{_SPACE}*[^\s\pZ]*|转发(?:理由|内容)[:：])|^转发了{_SPACE}.{{1,40}}的微博[:：]"
    rf"|\[组图共\d+张\]|(?:{_SPACE}[^\s\pZ]+)?{_SPACE}+显示地图"
    rf"|(?:{_SPACE}+(?:原图|全文|(?:原文)?(?:赞|转发|评论)\[\d+\]))+{_SPACE}*$|^(?:发布|我发表)了头条文章[:：]"
)

# Weibo's icon font renders a character as an icon before a location (2), link (O), video (L) or song (K).
# The surrounding text distinguishes these icons from a literal `2`, `O`, `L` or `K`.
_POST_END = r"(?=[ \xa0\u200b]*(?:$|\?(?!\S))|[ \xa0]+(?:收起全文|展开全文|[LO2]\S)|#)"
_MEASURE_WORDS = (
    "个個位名人例次回遍天日月年周岁歲号號点點分秒元块塊万萬亿千百毛角斤两吨克米里楼层级期季集章节条只张本部台辆件份"
    "包盒箱瓶杯碗袋片粒颗支双对套种类家所批组场轮届倍折成度连比到至或和与的了是小多来室房线路班队代胎宝孩娃档星选"
)
_LOCATIONS_LIKE_MEASURES = (
    "天[津水门长]|日[本照喀]|台[州北湾中南山]|张[家掖]|成都|包头|周口|万[宁州]|本溪|双鸭|"
    "连云|宝鸡|米兰|和田|百色|克拉|来宾"
)
_LETTER_SUFFIX = "[型形码号字状级版系档区座市省姓圈点泡记歌线金粉]|先生|女士|小姐|同学|老师|医生|波段|联赛"
_FIRST_ITEM = rf"(?<![\d.])1(?![{_MEASURE_WORDS}])\p{{Han}}.{{0,40}}"
_CITY_AND_LOCATION = r"(?![个号月])\p{Han}{2,12}·[^\s#\u200b，。！？]{1,40}(?: \([^()\n]{1,60}\))?"
_LABEL = r"[^\s#\u200b]"
_ICONS = regex.compile(
    "|".join(
        [
            rf"2(?<![A-Za-z\d.:/-]2)(?:{_CITY_AND_LOCATION}"
            rf"|(?<=[\s#]2)(?:(?![{_MEASURE_WORDS}])|(?={_LOCATIONS_LIKE_MEASURES}))\p{{Han}}{{2,8}}{_POST_END}(?<!{_FIRST_ITEM}))",
            rf"L(?<![A-Za-z\d]L){_LABEL}{{1,30}}?{_VIDEO}",
            rf"[OLK](?<!_∩[)）].)(?<=(?:^|[\s#。！？：》】』）→↓~])O|[ \xa0#。！？][LK])(?!{_LETTER_SUFFIX})"
            rf"(?:(?<=O)(?=\d*[\p{{Han}}【《“#])(?:绿洲|{_LABEL}{{4,100}})"
            rf"|(?=[\p{{Han}}【《“]){_LABEL}{{8,100}}{_POST_END})",
        ]
    ),
    regex.MULTILINE,
)
_MAY_HAVE_ICON = r"[OLK][\p{Han}【《“]|O\d+\p{Han}|(?:^|\D)2\p{Han}+·|[\s\pZ#]2\p{Han}|L.*的.*(?:视频|直播|投票|故事)"

_INVISIBLE = r"[\x{200b}\x{200e}\x{200f}\x{202a}-\x{202e}\x{2060}\x{feff}\x{ad}]"
# The mobile site returns HTML, in which an emoticon is the `alt` text of an image.
_HTML_STEPS = (
    (r"""<img\b[^<>]*\balt=["']?(\[[^\[\]<>]+\])[^<>]*>""", r"\1"),
    (r"<br ?/?>", "\n"),
    (r"</?(?:a|span|img|em|i|b|p|div)(?: [^<>]*=[^<>]*)?>", ""),
)
_AUTHOR_STEPS = (
    (rf"[/／]{{1,2}}{_AUTHOR}|//{_HANDLE}[:：]", "\n"),
    (rf"(?m){_REPLY}{_AUTHOR}|^ *{_REPLY} ?{_HANDLE_AND_COLON}", " "),
    (rf"(?:分享自 ?)?[@＠]+(?: ?{_HANDLE}[:：]?)?", " "),
)
_TOPIC_MARK = r"(?:\[超话\])?[#＃]|[\x{e000}-\x{f8ff}]"
_LINE_STEPS = (
    (rf"(?m)^[\pZ\pP]*(?:{_BOILERPLATE_LINE})[\pZ\pP]*$|转发微博|轉發微博|\(分享自 ", ""),
    (rf"{_SPACE}{{2,}}|[^\PZ ]|\t", " "),
    (r" ?[\r\n]\s*", "\n"),
)


def clean_weibo(texts: pa.Array) -> pa.Array:
    """Return the prose of the Weibo posts in `texts`, with one line for each author in a repost chain."""
    texts = replace_all(decode_entities(remove_escape_sequences(texts.fill_null(""))), _INVISIBLE, "")
    texts = transform_matching(texts, "<", partial(_apply_replacements, _HTML_STEPS))
    texts = replace_all(texts, _CRAWLER_LABELS, "\n")
    texts = transform_matching(texts, _MAY_HAVE_ICON, partial(substitute, _ICONS, " "))
    # Remove e-mail addresses before handles, which also have an `@`, and numbers after the handles that contain them.
    texts = replace_all(remove_emails(texts), f"{_URL}|{_LINK_LABEL}", " ")
    texts = transform_matching(texts, f"[@＠]|//|{_REPLY}", partial(_apply_replacements, _AUTHOR_STEPS))
    texts = replace_all(texts, _TOPIC_MARK, " ")
    texts = transform_matching(texts, _WEIBO_VIDEO, partial(_apply_replacements, ((_HANDLE + _WEIBO_VIDEO, " "),)))
    texts = remove_identifiers(texts)
    return pc.utf8_trim_whitespace(_apply_replacements(_LINE_STEPS, texts))


def _apply_replacements(steps: tuple[tuple[str, str], ...], texts: pa.Array) -> pa.Array:
    for pattern, replacement in steps:
        texts = replace_all(texts, pattern, replacement)
    return texts
