from ipywidgets.widgets import widget


def count_of_widgets():
    """Of those that are open. ipywidgets 8 has moved their table."""
    return len(widget._instances if hasattr(widget, "_instances") else widget.Widget.widgets)
