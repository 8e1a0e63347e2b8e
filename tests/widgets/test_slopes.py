"""A click on an input's element: which outputs it moves, and by how much."""

import numpy as np
import pytest

import playground as pg
from playground import gallery
from playground_widgets.pictures.overlay import overlay
from playground_widgets.pictures.picture import Detail, Look, picture
from playground_widgets.pictures.summary import summarise
from support import elementwise
from widgets.test_outputs import DERIVED, IDS, LABEL, X, select


def slopes(viewer):
    viewer.bench.wait()
    panels = viewer.bench._panels.all()
    return {each.title: each.slopes.tolist() for each in panels if each.slopes is not None}


def test_the_slopes_are_drawn_and_follow_edits_until_something_else_is_selected(view):
    viewer = view(gallery.load("running_product"), [2, 3, 4, 5])
    found = select(viewer, "input", "X", [1])
    assert slopes(viewer) == {"Output": [0, 2, 8, 40]}
    assert viewer["slopes"]["over"]["numbers"] == ["", "2", "8", "40"]
    assert found["reads"] == {"Output": [[1], [2], [3]]}
    assert found["remarks"] == [
        "It moves 3 elements of the output. The largest slope is 40, at Output [3]."
    ]
    viewer.bench.source = elementwise("-x * x").source
    assert slopes(viewer) == {"Output": [0, -6, 0, 0]}
    select(viewer, "output", "Result", [0])
    assert (slopes(viewer), viewer["slopes"]["over"]) == ({}, None)


def test_every_float_output_has_them(view):
    viewer = view(DERIVED, X, LABEL)
    assert select(viewer, "input", "X", [0, 2])["remarks"] == [
        "It moves 1 element of Margin and 2 elements of Votes. "
        "The largest slope is -2, at Votes[0, 1]."
    ]
    assert slopes(viewer) == {"Output Margin": [-1, 0], "Output Votes": [[0, -2, -2], [0, 0, 0]]}
    assert "moves no output" in select(viewer, "input", "X", [0, 0])["remarks"][0]


def test_it_says_why_there_are_none(view):
    viewer = view(DERIVED, X, LABEL)
    assert "Label holds integers" in select(viewer, "input", "Label", [0])["remarks"][0]
    viewer = view(IDS.replace("int X", "X").replace("(getX", "(int(getX").replace(");", "));"), [1])
    assert "gives only integers" in select(viewer, "input", "X", [0])["remarks"][0]
    assert slopes(viewer) == {}


def test_another_element_s_nan_or_infinite_slope_moves_nothing(view):
    viewer = view(elementwise("x * sqrt(x)"), [4, 0, -1, np.inf, np.nan])
    select(viewer, "input", "X", [0])
    assert slopes(viewer) == {"Output": [3, 0, 0, 0, 0]}


@pytest.mark.parametrize(
    ("gradient", "words", "disputed"),
    [
        ("2.0 * x * dy", "gradient agrees.", {}),
        ("x * dy", "the slope at Output [1] would be 3, and not 6.", {"Output": [1]}),
        ("2.0 * x * abs(dy)", "may not be linear in dy", {}),
    ],
)
def test_a_hand_written_gradient_is_held_against_the_true_slopes(view, gradient, words, disputed):
    viewer = view(elementwise("x * x", gradient), [1, 3])
    found = select(viewer, "input", "X", [1])
    assert slopes(viewer) == {"Output": [0, 6]}
    assert (words in found["remarks"][1], found["disputed"]) == (True, disputed)


def test_stop_gradient_is_a_caveat_at_its_line(view):
    source = """void main() {
      float x = getXAtOutCoords();
      setOutput(x + stopGradient(round(x) - x));
    }"""
    viewer = view(pg.Kernel(source), [0.2, 1.7])
    status = viewer["status"]
    assert (status["verdict"], status["place"]) == ("unchecked", None)
    assert "stopGradient on line 3" in status["text"]
    assert (status["caveat"]["line"], status["caveat"]["column"]) == (3, 21)
    assert "stopGradient, on line 3" in select(viewer, "input", "X", [0])["remarks"][1]
    viewer.bench.source = source.replace("round(x) - x", "1.0")
    assert (viewer["status"]["verdict"], viewer["status"]["caveat"]) == ("right", None)


def test_a_thumbnail_keeps_the_one_element_that_moves():
    values, moved = np.ones((2, 9, 9)), np.zeros((2, 9, 9))
    moved[1, 7, 1] = -5
    look, summary = Look((1, 0, 0), (3, 9, 0, 6)), summarise(values, "values")
    header, grid = overlay(moved, picture(values, summary, "values", look, None, Detail(side=2)))
    assert (header["largest"], grid[..., 0].tolist()) == (5, [[0, 0], [-5, 0]])
