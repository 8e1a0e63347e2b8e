"""A misspelt word of the language is pointed at, wherever the parser notices it."""

import re

import pytest

import playground as pg

EVERY_WORD = """#pragma signature -> []
precision highp float;
uniform float gain = 1.0;
const int count = 2;
struct Pair { float first; bool on; };
float scaled(in float a, out vec2 b, inout uint c, const mediump float d) {
  if (a > 9.0) return a;
  if (a > 8.0) return (a);
  if (a > 7.0) return -a;
  if (a > 6.0) return a * 2.0;
  if (a > 5.0) return sin(a);
  return 1.0;
}
void main() {
  const float x = 2.0;
  lowp float y = float(count);
  int i = int(y);
  for (int k = 0; k < count; k++) { if (k == 1) continue; else break; }
  for (i = 0; i < 2; i++) y += x;
  while (i < 4) i++;
  while (false) { y = 0.0; }
  do { i--; } while (i > 0);
  if (true) { y = 1.0; } else if (i > 0) y = 2.0; else { y = 3.0; }
  if (y > 1.0) y = 4.0; else y = 5.0;
  if (y > 9.0) return; else setOutput(y);
  switch (i) { case 0: y = 6.0; break; case count: break; default: y = 7.0; }
}"""
WORDS = """precision highp mediump lowp uniform const struct in out inout if else for while do
switch case default break continue return true false void main float int uint bool vec2"""


def error_of(source):
    with pytest.raises(pg.CompileError) as caught:
        pg.Kernel(source)
    return caught.value


def slips(word):
    """Two letters swapped, one doubled, one wrong, and a capital."""
    middle = len(word) // 2
    return {
        word[: middle - 1] + word[middle] + word[middle - 1] + word[middle + 1 :],
        word[:middle] + word[middle - 1 :],
        word[:middle] + "q" + word[middle + 1 :],
        word.title(),
    } - {word}


def test_the_text_is_valid():
    pg.Kernel(EVERY_WORD)


@pytest.mark.parametrize("word", WORDS.split())
def test_each_word_in_each_place(word):
    places = list(re.finditer(rf"(?<!highp )\b{word}\b", EVERY_WORD))
    assert places
    for place in places:
        for slip in slips(word):
            error = error_of(EVERY_WORD[: place.start()] + slip + EVERY_WORD[place.end() :])
            assert (error._span.start, error._span.text) == (place.start(), slip), str(error)
            assert f"did you mean '{word}'?" in str(error)


def test_else_if_as_other_languages_have_it():
    error = error_of("void main() { if (true) {} elif (false) {} }")
    assert (error._span.text, error._message[-23:]) == ("elif", "did you mean 'else if'?")


@pytest.mark.parametrize(
    "source",
    [
        "void main() { float cost = 1.0; cost\n float y = 2.0; }",
        "void iff(bool x) {}\nvoid main() { iff(true)\n setOutput(1.0); }",
        "void main() { float dy = 1.0; dy\n x = 2.0; }",
        "void main() { dot(vec2(1), vec2(1))\n setOutput(1.0); }",
        "float f(int a b) { return 1.0; }",
        "float gain() { return 1.0; }\nvoid run() { setOutput(gain()); }",
    ],
)
def test_a_name_that_only_looks_like_a_keyword_is_left_alone(source):
    assert "did you mean" not in str(error_of(source))
