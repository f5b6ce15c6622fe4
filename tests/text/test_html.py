import random

import pyarrow as pa
import pytest

from corpusvec.text.markup import UNKNOWN, clean_markup, html_blocks, html_repair


def extract_text(text, markup):
    return clean_markup(pa.array([text]), markup, "en").texts[0].as_py()


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('<?xml version="1.0"?><html><head><title/></head><body><p>chapter text</p></body></html>', "chapter text"),
        ('<head><script src="a.js"/></head><p>one<script>track()</script><p>two', "one\ntwo"),
        ('<p><i aria-hidden="true"/>one</p><p>two</p>', "one\ntwo"),
        ('<p><span aria-hidden="true">icon</span>one<div hidden>two', "one\ntwo"),
        ("<p>one<textarea><p>two", "one\ntwo"),
        ("<p>one <!-- open <p>two <!-- note -->", "one <!-- open\ntwo"),
        ('<p><a href="x>one</a> two <a href="y">three</a>', "one two three"),
        ("<p>if a<b then stop</p>", "if a<b then stop"),
        ("<p><![CDATA[one & two]]></p>", "one & two"),
        ("<script>var a = {};\n<p>one</p>\n<script>b()</script>", "one"),
        ("<p>A <script> then calls init() on this page<script>b()</script>", "A then calls init() on this page"),
        ("<p>one<script>function f() { return 1 }", "one"),
        ("<script>f(); write('<script src=a><\\/script>'); g()</script>one", "one"),
        ("<!--[if IE]><p>old<![endif]--><!--[if !IE]><!--><p>one<!--<![endif]-->", "one"),
        ('<p title="a > <b>b</b>">one', "one"),
        ("<ruby>漢<rp>(<rt>kan<rp>)</ruby>字", "漢字"),
    ],
)
def test_malformed_html(html, expected):
    assert extract_text(html, "html") == expected


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<h1>Re: plans</h1><pre>Dear all,\nthe mail.\n\nBye</pre>Next", "Re: plans\nDear all, the mail.\nBye\nNext"),
        ("<pre>See the patch.\n\nif (a) { b = c(); }</pre>", "See the patch."),
        ('<pre><code>make all</code></pre><div class="highlight"><pre>make all</pre></div>one', "one"),
    ],
)
def test_preformatted_text(html, expected):
    assert extract_text(html, "html") == expected


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("menu<main>one</main><main>two</main>", "one\ntwo"),
        ("<main><article>one</article></main><article>two</article><aside><article>ad</article></aside>", "one\ntwo"),
        ("<main role=main><div role=main>one</div></main><main hidden>old</main>", "one"),
        ("<main> </main>one", "one"),
        ("<main>one</main><p>a much longer paragraph", "one\na much longer paragraph"),
    ],
)
def test_main_content(html, expected):
    assert extract_text(html, "html") == expected


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("Run mytool <template> to start.\n\n## More", "Run mytool <template> to start.\nMore"),
        ("A List<T> or Map<K, V> in <main>.", "A List<T> or Map<K, V> in <main>."),
        ("<script> tags run code.\n\nSee [this](http://a.org/b).", "<script> tags run code.\nSee this."),
        ("It rose from US$5 in March to US$7 in May.", "It rose from US$5 in March to US$7 in May."),
        ("Pay 5$ or $ten and more$ now", "Pay 5$ or $ten and more$ now"),
        ("Let $x$ be $\\alpha + b_i$ so\n\n$$\ny = \\frac{a}{b}\n$$\n\nend", "Let be so\nend"),
        ("# One {#anchor .wide}\n# Set {red, green}", "One\nSet {red, green}"),
        ("    indented text", "indented text"),
        ("Title\n\n    an indented quotation\n\n    x = f(y);", "Title\nan indented quotation"),
        ("one\n\n```sh\nmake all\n```\ntwo\n\n```\n\nthree", "one\nmake all two\nthree"),
        ("- one\n  ```\n  make all\n  ```\n- two", "one\ntwo"),
        ("---\nOne two\n\n---\n\nthree\n\n---\nfour\n---", "One two\nthree\nfour"),
        ("import A from '@theme/A';\nimport {\n B } from './b'\n\nexport const c = {\n  d: 1 }\n\n# One", "One"),
        ('<Tabs values={[{label: "a"}]}>\n\none {/* note */}\n\n</Tabs>', "one"),
        ("import duties from China\n\nexport more", "import duties from China\nexport more"),
    ],
)
def test_markdown(markdown, expected):
    assert extract_text(markdown, "markdown") == expected


HIDING_TAGS = ["template", "title", "script", "style", "textarea", "select", "button", "svg", "iframe", "nav"]
HTML_HAZARDS = [
    *(pattern.format(tag) for tag in HIDING_TAGS for pattern in ("<{}>", "<{}/>", '<{} class="x" />', "<{0}></{0}>")),
    *(
        "<!--",
        "<!-- note -->",
        "<plaintext>",
        "<main>",
        "<pre>",
        "List<T>",
        "a<b",
        '<a href="x>',
        "<?",
        "<table>",
        "<br>",
    ),
    *("<div hidden/>", "<script>track();</script>", "US$5", "$7", "$$", "<![CDATA["),
]
PROSE = "these are some ordinary words"
BLOCK_PATTERNS = {
    "html": ["<p>{}</p>", "<div>{}</div>", "<ul><li>{}</ul>", "<pre>{}</pre>", "<article>{}</article>"],
    "markdown": ["{}\n\n", "# {}\n\n", "- {}\n\n", "> {}\n\n", "    {}\n\n", "<div>\n{}\n</div>\n\n"],
    UNKNOWN: ["<p>{}</p>", "{}<br>", "<b>{}</b>\n"],
}


@pytest.mark.parametrize("markup", BLOCK_PATTERNS)
@pytest.mark.slow
def test_every_marker_is_read(markup):
    rng = random.Random(0)
    for _ in range(1500):
        markers = [f"marker{letter}" for letter in "abcdefgh"]
        blocks = [
            rng.choice(BLOCK_PATTERNS[markup]).format(f"{PROSE} {before} {rng.choice(HTML_HAZARDS)} {after} {PROSE}")
            for before, after in zip(markers[::2], markers[1::2], strict=True)
        ]
        if markup == "markdown":
            blocks.insert(rng.randrange(len(blocks)), rng.choice(["", "```\n", "~~~python\n", "---\n"]))
        text = extract_text("".join(blocks), markup)
        assert [marker for marker in markers if marker not in text] == [], blocks


@pytest.mark.parametrize(
    "tags", ["<div>", "<div></span>", "<span><div></span></div>", "<li><dd>", "<x{}>", "<p a{}>", "<p><b id={}>"]
)
def test_excessive_nesting_is_flattened(tags):
    html = "".join(tags.format(index) for index in range(html_blocks.MAX_DEPTH + 1)) + "text"
    assert html_blocks.mark_blocks(html).strip() == b"text"


def test_excessive_attributes_are_removed():
    attributes = " ".join(f"a{index}=1" for index in range(html_repair.MAX_ATTRIBUTE_COUNT + 1))
    assert html_repair.repair_html(f"<p {attributes}>text").html == "<p>text"


def test_large_select():
    assert extract_text("<select>" + "<option>choice" * 40_000 + "</select>text", "html") == "text"
