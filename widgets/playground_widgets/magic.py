"""The `%%kernel` cell magic."""

import keyword

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import no_var_expand

from playground_widgets.workbench.binding import Binding
from playground_widgets.workbench.widget import Workbench


def load_ipython_extension(shell: InteractiveShell) -> None:
    """What `%load_ext playground_widgets` calls."""

    def kernel(line: str, cell: str) -> Workbench:
        """Defines a Kernel from the cell's text, and opens it in a Workbench.

            %%kernel NAME [the Workbench's other arguments]

        For example: %%kernel scaled x, values={"scale": 2.0}

        NAME keeps the cell's text. `Workbench.named("NAME").kernel` is the op with your edits.
        """
        name, rest = [*line.split(maxsplit=1), "", ""][:2]
        if not name.isidentifier() or keyword.iskeyword(name):
            raise UsageError("%%kernel takes a name for the Kernel, as in '%%kernel square x'")
        inputs, options = shell.ev(f"(lambda *a, **k: (a, k))({rest}\n)")  # type: ignore[no-untyped-call]
        bench = Workbench(cell.strip(), *inputs, **options)
        bench._define(Binding(shell.user_ns, name, rest.strip()))
        return bench

    # Else IPython would fill in the braces of `values={...}` as if they were a template's.
    shell.register_magic_function(no_var_expand(kernel), "cell")
