"""One HTML file that holds everything it shows. All text passes through `escape` here."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from html import escape

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._core import OutputFile

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1a1a1a; background: #fff; max-width: 1080px;
       margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere; }
h1 { font-size: 1.5em; margin-bottom: .2em; }
h2 { font-size: 1.1em; margin: 1.6em 0 .3em; }
table { border-collapse: collapse; table-layout: fixed; width: 100%; }
th, td { text-align: left; vertical-align: top; padding: .25em 1.2em .25em 0; border-bottom: 1px solid #ddd; }
th { font-weight: 600; width: 20%; }
th + td { width: 22%; }
td { font-variant-numeric: tabular-nums; }
td + td, figcaption, .lead { color: #555; }
.grid { table-layout: auto; }
.grid th, .grid td { width: auto; color: inherit; overflow-wrap: break-word; }
.note { background: #fff4e0; border-left: 4px solid #e69f00; padding: .5em .8em; }
.finding { font-size: 1.2em; font-weight: 600; border: 2px solid #1a1a1a; padding: .5em .8em; }
.fields { margin: .2em 0 .8em; }
.fields span { display: inline-block; margin-right: 2.5em; }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(440px, 100%), 1fr));
         gap: 0 2.5em; }
figure { margin: 0; break-inside: avoid; }
figcaption { font-size: .93em; }
img { width: 100%; }
@media print {
  .grid { font-size: .7em; }
  tr { break-inside: avoid; }
  h2 { break-after: avoid; }
  .plots { grid-template-columns: 1fr 1fr; font-size: .8em; }
}
"""
# A sheet is printed on one side of A4 or Letter paper.
_SHEET_STYLE = """
body { max-width: 820px; }
p { margin: .3em 0; }
th { width: 21%; }
th + td { width: 14%; }
th, td { padding-right: .6em; }
.plots { display: block; }
@page { margin: 11mm 15mm; }
@media print {
  body { font-size: 8pt; line-height: 1.3; margin: 0; padding: 0; max-width: none; }
  h1 { margin-top: 0; }
  h2 { margin: .9em 0 .2em; }
  th, td { padding-block: .15em; }
  .note { padding-block: .2em; }
}
"""
# The browser draws the text, so names in any script are shown. The salt makes the file repeat exactly.
_SVG_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "lingauss"}


def _as_svg(draw: Callable[[Axes], None], width: float, height: float) -> bytes:
    with matplotlib.style.context(["default", _SVG_SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure(figsize=(width, height), layout="constrained")
        draw(figure.add_subplot())
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


class Page:
    def __init__(
        self, title: str, lead: str, fields: Sequence[tuple[str, str]] = (), *, is_sheet: bool = False
    ) -> None:
        """`fields` are the user's own lines for the head, each a name and its text."""
        self._style, self._plot_width = (_STYLE + _SHEET_STYLE, 10.0) if is_sheet else (_STYLE, 5.4)
        self._title = escape(title)
        self._parts = [f"<h1>{self._title}</h1>", f'<p class="lead">{escape(lead)}</p>']
        if lines := [f"<span><b>{escape(name)}:</b> {escape(text)}</span>" for name, text in fields]:
            self._parts.insert(1, f'<p class="fields">{" ".join(lines)}</p>')
        self._plots: list[str] = []

    def section(self, heading: str | None, *paragraphs: str) -> None:
        self._parts += [f"<h2>{escape(heading)}</h2>"] if heading else []
        self._parts += [f"<p>{escape(text)}</p>" for text in paragraphs]

    def finding(self, text: str) -> None:
        self._parts.append(f'<p class="finding">{escape(text)}</p>')

    def note(self, text: str) -> None:
        self._parts.append(f'<p class="note">{escape(text)}</p>')

    def text(self, text: str) -> None:
        self._parts.append(f'<p class="lead">{escape(text)}</p>')

    def table(self, heading: str | None, rows: Iterable[Sequence[str]]) -> None:
        """Each row is a name, its value and perhaps an explanation."""
        self.section(heading)
        self._parts.append("<table>")
        for name, *cells in rows:
            values = "".join(f"<td>{escape(cell)}</td>" for cell in [*cells, ""][:2])
            self._parts.append(f'<tr><th scope="row">{escape(name)}</th>{values}</tr>')
        self._parts.append("</table>")

    def grid(
        self, heading: str, header: Sequence[str], rows: Iterable[Sequence[str]], remark: str = ""
    ) -> None:
        """A table of any width, whose first column names the rows."""
        names = "".join(f'<th scope="col">{escape(name)}</th>' for name in header)
        self._parts += [f"<h2>{escape(heading)}</h2>", f'<table class="grid"><thead><tr>{names}</tr></thead>']
        for name, *cells in rows:
            values = "".join(f"<td>{escape(cell)}</td>" for cell in cells)
            self._parts.append(f'<tr><th scope="row">{escape(name)}</th>{values}</tr>')
        self._parts.append("</table>" + (f'<p class="lead">{escape(remark)}</p>' if remark else ""))

    def plot(self, heading: str, caption: str, draw: Callable[[Axes], None], height: float = 3.9) -> None:
        image = base64.b64encode(_as_svg(draw, self._plot_width, height)).decode()
        self._plots.append(
            f'<figure><h2>{escape(heading)}</h2><img alt="{escape(heading)}" '
            f'src="data:image/svg+xml;base64,{image}"><figcaption>{escape(caption)}</figcaption></figure>'
        )

    def save(self, path: str) -> None:
        lines = [
            '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{self._title}</title>\n<style>{self._style}</style>",
            *self._parts,
            '<div class="plots">',
            *self._plots,
            "</div>\n</html>\n",
        ]
        with OutputFile(path) as output:
            output.write("\n".join(lines).encode(errors="backslashreplace"))
