"""A script, run as a notebook runs a cell. `script.rs` is the other side."""

from __future__ import annotations

import os
import sys
from types import ModuleType
from typing import Any

PYPLOT = "matplotlib.pyplot"


class Chart:
    """Saves the last figure that pyplot shows or has open. As a finder, it costs nothing until pyplot is imported."""

    def __init__(self, name: str) -> None:
        self.path = os.path.abspath(name)
        self.saved = False

    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> Any:
        if name != PYPLOT:
            return None
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path)
        if spec:
            load = spec.loader.exec_module

            def load_and_patch(pyplot: Any) -> None:
                load(pyplot)
                pyplot.show = lambda *_, **__: self.show()

            spec.loader.exec_module = load_and_patch
        return spec

    def show(self) -> None:
        pyplot = sys.modules.get(PYPLOT)
        if pyplot and pyplot.get_fignums():
            # `clf()` and a late `savefig()` leave an empty figure, which must not replace one that was shown.
            if pyplot.gcf().get_children()[1:]:
                pyplot.gcf().savefig(self.path, format="png", bbox_inches="tight")
                self.saved = True
            pyplot.close("all")


def run(code: str, filename: str, chart_name: str | None) -> dict[str, object]:
    chart = Chart(chart_name) if chart_name else None
    if chart:
        sys.meta_path.insert(0, chart)
    value = evaluate(code, filename)
    text = None if value is None else repr(value)
    if chart:
        chart.show()
    return {"text": text, "drew": bool(chart and chart.saved), "used_fonts": "matplotlib.font_manager" in sys.modules}


def evaluate(code: str, filename: str) -> object:
    import ast

    tree = ast.parse(code, filename)
    last = tree.body[-1] if tree.body else None
    expression = None
    if isinstance(last, ast.Expr):
        tree.body.pop()
        expression = compile(ast.Expression(last.value), filename, "eval", dont_inherit=True)
    module = sys.modules["__main__"] = ModuleType("__main__")
    try:
        exec(compile(tree, filename, "exec", dont_inherit=True), module.__dict__)
        return eval(expression, module.__dict__) if expression else None
    except SystemExit as stop:
        if stop.code:
            raise
        return None
    finally:
        flush_files(module)


def flush_files(module: ModuleType) -> None:
    """The process ends without Python's clean-up, so a file that the script left open would lose its end."""
    import io

    for value in list(module.__dict__.values()):
        if isinstance(value, io.IOBase) and not value.closed:
            value.flush()
