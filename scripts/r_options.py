"""Each estimator's options as a macro for R's help pages. scripts/generate writes them."""

import re

from lingauss import _core

_R_WORDS = {"True": "TRUE", "False": "FALSE", "None": "NULL", "none": "NULL"}


def _code(python: str) -> str:
    spelled = _R_WORDS.get(python, python).replace("'", '"')
    return f"\\code{{{spelled}}}"


def _item(option: _core.Option) -> str:
    values = [_code(repr(word)) for word in option.words]
    values += ["columns' names or positions"] * option.takes_columns
    values += ["a column's name or position"] * option.names_a_column
    values += ["a number for each column"] * option.takes_one_for_each_column
    if option.name == "random_state":
        values = ["a whole number", f"{_code('None')} to draw one from R's generator"]
    elif option.numbers:
        values.insert(0, option.numbers.describe())
    listed = " or ".join(filter(None, (", ".join(values[:-1]), values[-1])))
    meaning = re.sub("`(.*?)`", lambda found: _code(found[1]), option.help.replace("%", "\\%"))
    heading = f"\\code{{{option.name} = }}{_code(repr(option.default_value))}"
    return f"\\item{{{heading}}}{{{meaning} It may be {listed}.}}"


def macros() -> str:
    """A macro must lie on one line. `sparse` concerns SciPy's matrices."""
    lines = []
    for kind in _core.estimator_kinds():
        items = "".join(_item(option) for option in kind.options if option.name != "sparse")
        lines.append(f"\\newcommand{{\\options{kind.name}}}{{\\describe{{{items}}}}}\n")
    return "".join(lines)
