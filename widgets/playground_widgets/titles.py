"""What the pictures are called, in the views and in the text form."""

from playground_widgets._library import inspection

RESULT = inspection.RESULT  # the name of an output that has none
OUTPUT = "Output"


def input_title(name: str) -> str:
    return f"Input {name}"


def output_title(name: str) -> str:
    return OUTPUT if name == RESULT else f"{OUTPUT} {name}"


def output_error_title(name: str) -> str:
    return f"{OUTPUT} error" if name == RESULT else f"{OUTPUT} error of {name}"


def gradient_title(name: str) -> str:
    return f"Gradient of {name}"


def shared_title(name: str) -> str:
    return f"Shared {name}"


def error_title(name: str) -> str:
    return f"Gradient error of {name}"


def reference_error_title(name: str) -> str:
    return f"Reference error of {name}"


def difference_title(title: str) -> str:
    return f"{title}, GPU against CPU"


def in_words(output: str) -> str:
    """An output, in the middle of a sentence."""
    return "output" if output == RESULT else f"output {output}"
