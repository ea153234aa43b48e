"""In HTML and Markdown, prose is translated and all else is copied."""

import re

import pytest

import denoisemt
from denoisemt.translation.documents import Document
from tiny import STORED

# ⟦⟧ stands for a sentence.
HTML = """<!DOCTYPE html>
<html lang="de">
<head>
  <title>⟦⟧</title>
  <style>
    body { color: red; }
\t
    a > b { margin: 0 }
  </style>
  <script>if (a < b) { alert("Der Hund"); }</script>
  <SCRIPT src="a.js"
     defer>
  var hund = "Die Katze sieht <p>";
  </SCRIPT><p>⟦⟧</p>
  <script src="b.js"/>
  <?php echo "Der Hund";
  ?>
</head>
<body>
  <!-- Der Hund -> <b>
     und die Katze --> <p>⟦⟧</p>
  <!-- Der Hund -> <b> -->
  <nav><a href="/">⟦⟧</a> <a href="/k">⟦⟧</a></nav>
  <img alt="Der Hund"
       title="a > b" class="kleine Katze">
  <p translate="no">Der Hund</p>
  <div>⟦⟧<pre><code>der Hund
    die Katze</code></pre>
    ⟦⟧
  </div>
</body>
</html>"""
MARKDOWN = """---
title: Der Hund
---
# ⟦⟧

## ⟦⟧ ##
⟦⟧\x20\x20
⟦⟧

- ⟦⟧
    * [x] ⟦⟧

      ⟦⟧
1. ⟦⟧
12) **⟦⟧**
    ```
    der Hund
    ```
> [!NOTE]
> > - [⟦⟧](https://example.org/a_(b) "Der Hund")

| ⟦⟧ | `a|b` |
|:--|--:|
|⟦⟧|![⟦⟧](hund.png)|

````python
def hund():
```
    # Die Katze
````

    der Hund

~~~
die Katze
~~~
::: tip
{% if hund %}⟦⟧{% endif %}
:::
[hund]: https://example.org/hund "Der Hund"
[^1]: ⟦⟧"""


@pytest.fixture(scope="module")
def translator():
    return denoisemt.load(STORED / "autoregressive", device="cpu")


@pytest.fixture(scope="module")
def pair(translator):
    line = (STORED / "text/test.de").read_text(encoding="utf-8").splitlines()[0]
    return line, translator.translate([line], "de", "en")[0]


@pytest.mark.parametrize("form", [HTML, MARKDOWN], ids=["html", "markdown"])
def test_only_the_prose_of_a_file_changes(translator, pair, form):
    text, expected = (form.replace("⟦⟧", each) for each in pair)
    assert translator.translate(text.split("\n"), "de", "en") == expected.split("\n")
    assert translator.translate([text], "de", "en") == [expected]

    read = []
    lines = (read.append(line) or line for line in text.split("\n"))
    answers = [(len(read), each) for each in translator.stream(lines, "de", "en", batch_size=1)]
    assert answers == [*enumerate(expected.split("\n"), 1)]


@pytest.mark.parametrize(
    ("form", "pattern"),
    [
        ("[{}](seite.md#oben)", r"\[\w[^\]]*\]\(seite\.md#oben\)"),
        ("[{}][ref]", r"\[\w[^\]]*\]\[ref\]"),
        ("**{}**", r"\*\*\w([^*]*\w)?\*\*"),
        ("_{}_", r"(?<!\w)_[^\W_][^_]*_(?!\w)"),
        ("{} `rm -rf *`", r"`rm -rf \*`"),
        ("{} max_length", "max_length"),
        ('{} <code class="a">ls <b>-l</b></code>', '<code class="a">ls <b>-l</b></code>'),
    ],
)
def test_markup_inside_a_sentence_stays_whole(translator, pair, form, pattern):
    first, second, rest = pair[0].split(" ", 2)
    (answer,) = translator.translate([f"{first} {form.format(second)} {rest}"], "de", "en")
    assert len(re.findall(pattern, answer)) == 1, answer


def test_a_tag_that_is_only_mentioned_opens_no_block(translator, pair):
    lines = ["Der Hund sieht <script> nicht.", pair[0], "~~~~~~~~", pair[0]]
    assert translator.translate(lines, "de", "en")[1:] == [pair[1], lines[2], pair[1]]


def test_a_block_that_is_never_closed_is_named(translator, pair, caplog):
    assert translator.translate(["<style>", pair[0]], "de", "en") == ["<style>", pair[0]]
    assert "'<style' is never closed" in caplog.text


def test_a_direction_mark_does_not_hide_a_bullet(translator, pair):
    assert translator.translate([f"\u202b- {pair[0]}\u202c"], "de", "en") == [f"- {pair[1]}"]


def test_a_date_at_the_start_of_a_line_is_not_an_item_of_a_list():
    def prose(*lines, language="de"):
        document = Document(language)
        return [text for line in lines for text, is_prose in document.split(line) if is_prose]

    assert prose("31. Oktober ist frei.") == ["31. Oktober ist frei."]
    assert prose("1. Mai ist frei.", "2. Satz") == ["1. Mai ist frei.", "2. Satz"]
    assert prose("# Tage", "3. Okt. 1990", "- 1. Mai", "1. Mais") == [
        "Tage",
        "3. Okt. 1990",
        "1. Mai",
        "Mais",
    ]
    assert prose("1. meje", language="hsb") == ["1. meje"]
    for language in ("en", "toy"):
        assert prose("1. May I?", language=language) == ["May I?"]
    assert prose("1. Brot", "", "2. Milch") == ["Brot", "", "Milch"]
