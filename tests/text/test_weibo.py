import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpusvec.text.markup import clean_markup
from corpusvec.text.rules import TextRules
from corpusvec.text.tokenizer import Tokenizer, to_lines


def clean_post(post):
    return clean_markup(pa.array([post]), "weibo", "zh").texts[0].as_py()


@pytest.mark.parametrize(
    ("post", "expected"),
    [
        ("回复@某人:好 http://t.cn/AbC12 //@某人:转发微博", "好"),
        ("好开心[哈哈]#春节快乐#", "好开心[哈哈] 春节快乐"),
        ("好http://t.cn/A1//@甲_b-c：对// @乙★:回复@丙:是", "好\n对\n是"),
        ("看＠某人，@ 某人 @a.b @某\u200b人 吧", "看 ， 吧"),
        ("回复某人:好//某人:对", "好\n对"),
        ("好(分享自 @某人) http:", "好( )"),
        ("信a.b@example.org吧www.example.org/a", "信 吧"),
        ("轉發微博。//@甲:Repost//@乙:请转发给他 O网页链接", "请转发给他"),
        ("抱歉，此微博已被作者删除。查看帮助：http://t.cn/A", ""),
        ('<a href="/n/甲">@甲</a> 好<img alt=[哈哈] src="//a/b.png"><br />&lt;书&gt;', "好[哈哈]\n<书>"),
        ("快看！L某人_a的微博视频 好", "快看！ 好"),
        ("#猫[超话]# 3 < 5 和 1/2", "猫 3 < 5 和 1/2"),
    ],
)
def test_posts(post, expected):
    assert clean_post(post) == expected


HANDLES = st.builds(
    str.format,
    st.sampled_from(["@{} ", "＠{}，", "//@{}:", "// @{}：", "回复@{}:", "(@{})", "@{}\n", "@{0}@{0}[哈哈]"]),
    st.text("柏芝Qz7_-·", min_size=1, max_size=20),
)


@pytest.mark.slow
@settings(derandomize=True, deadline=None)
@given(st.lists(HANDLES | st.sampled_from(["天气", "#天气#", " http://t.cn/Qz7 ", "[哈哈]", "。"])))
def test_only_handles_are_removed(pieces):
    cleaned = clean_post("".join(pieces))
    assert not set(cleaned) & set("柏芝Qz7_-·@#/")
    assert cleaned.count("天气") == "".join(pieces).count("天气")


def tokenize_post(post):
    return to_lines(Tokenizer(TextRules(lang="zh")).tokenize(pa.array([clean_post(post)]))).decode().splitlines()


def test_post_with_many_contacts():
    post = (
        "今天天气很好 @小明abc_99 电话13800000000 邮箱li.na+shop@example.com 微信wxid_abc123 身份证000000199001010000"
    )
    assert tokenize_post(post) == ["今天天气 很 好 电话 邮箱 微信 身份证"]


CONTACTS = (
    "13812345678|138 1234 5678|138-1234-5678|138.1234.5678|138 12345678|1381-234-5678|+86 138 1234 5678|"
    "(+86)13812345678|8613812345678|１３８１２３４５６７８|138—1234—5678|138****5678|1 3 8 1 2 3 4 5 6 7 8|"
    "一三八一二三四五六七八|幺三八1234五六七八|①③⑧①②③④⑤⑥⑦⑧|1️⃣3️⃣8️⃣1️⃣2️⃣3️⃣4️⃣5️⃣6️⃣7️⃣8️⃣|010-12345678|"
    "（0571）1234567|0571 1234 5678|021-12345678转801|400-123-4567|4001234567|+1 (415) 555-0123|0912-345-678|"
    "00000019900101000X|000000 19900101 000x|000000 1990 0101 0000|000000900101001|000000********0012|"
    "6200 0000 0000 0001 234|li-na_1@mail.example.org|li.na＠example.com|lina @ example.com|lina#example.com|"
    "lina(at)example.com|lina at example dot com|12345@qq点com|12345678@qq|wxid_a1b2c3"
)


@pytest.mark.parametrize("contact", CONTACTS.split("|"))
def test_contacts_detected_by_format(contact):
    assert clean_post(f"找他{contact}一起去") == "找他 一起去"


@pytest.mark.parametrize(
    ("cue", "contact"),
    [
        ("电话：", "8123456、8123457"),
        ("Tel:", "8123 4567"),
        ("微信", "lina_shop"),
        ("微信号是", "LinaShop"),
        ("加我微信：【", "lina-88"),
        ("VX ", "linashop"),
        ("vx", "lina1990"),
        ("＋v：", "ｌｉｎａ１９９０"),
        ("薇信", "lina1990"),
        ("卫星：", "lina1990"),
        ("WeChat ID: ", "linashop"),
        ("QQ群", "123456"),
        ("扣扣", "123456789"),
        ("护照号", "E12345678"),
    ],
)
def test_contacts_detected_by_cue(cue, contact):
    assert clean_post(f"{cue}{contact}，谢谢") == f"{cue.rstrip()} ，谢谢"


@pytest.mark.parametrize(
    "post",
    [
        "2019-2020年，2020-01-23 08:00-17:00，20200202，2016 2017 2018 2019",
        "售价1999元，13800元，1,380,000,000，票房13800000000元，损失42107184美元，4000000000",
        "确诊1234567例，人口1400050000，第13 14 15 16 17 18期，1 2 3 4 5 6 7 8 9 10 11",
        "手机1999-2999元，手机 1999 2999，电话打了10000次，报警电话110，微信100000000个用户",
        "微信支付，微信iPhone版，卫星Starlink，QQ音乐，圆周率3.14159265358979323，一二三四五六七八九十",
        "我要 2个",
        "还有 2天",
        "步骤 1洗手 2通风",
        "晚上 2点·不见不散，2月 2号线",
        "急需 O型血的朋友 O(∩_∩)O哈哈哈哈哈 二O二O年 O2O模式 卡拉OK",
        "只剩 L码的衣服还有很多件",
        "我和L一起去吃饭看电影了，5L装，L说好 K歌之王真的很好听啊",
        "求原图",
    ],
)
def test_non_identifiers_are_kept(post):
    assert clean_post(post) == post


@pytest.mark.parametrize(
    ("post", "expected"),
    [
        ("今天的晚霞真好看 2杭州·西湖 ?", "今天的晚霞真好看 ?"),
        ("新书到了 O春天读什么书 ?", "新书到了 ?"),
        ("试试新菜 L小厨阿禾的快手视频", "试试新菜"),
        ("好吃L小厨阿禾的微博视频 2天津 收起全文d", "好吃"),
        ("#晚霞#2成都\u200b", "晚霞"),
        ("到了 2日本·某机场 (Some Airport) K一首很长很长的歌名 ?", "到了 ?"),
        ("快看！L小猫第一次见到下雪的样子 ?", "快看！ ?"),
        ("转发理由:说得好\n原始用户: 青山小鹿\n转发内容: 早睡早起身体好 [组图共3张] 原图 ", "说得好\n早睡早起身体好"),
        ("转发理由:转发微博\xa0\xa0\n转发内容: 早睡\xa0全文\xa0原图\xa0赞[3]\xa0原文转发[1]", "早睡"),
        ("今天下雪了 杭州·西湖 显示地图 原图 ", "今天下雪了"),
    ],
)
def test_icons_and_crawler_labels(post, expected):
    assert clean_post(post) == expected


@pytest.mark.parametrize(
    "unit", ["1", "012", "1 ", "138-", "0", "电话:", "微信a", " 2杭", " O春", "L的", "a@", "a.", "一"]
)
def test_long_post_is_complete(unit):
    assert clean_post(f"电话13812345678 {unit * 30_000}元\n完").endswith("完")
