"""Plotly figures as parts of a page that needs no network."""

import base64
import re
from html import escape, unescape
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from flywheel_tools.reports.style import TEMPLATE

_DEFAULT_HEIGHT = 420  # px
_ALLOWED_TAG = re.compile(r"(</?su[bp]>|<br>)")
_ROUNDING = 1e-6  # of an array's range, which single precision may cost

_DRAW = """
const config = {
  responsive: true, displaylogo: false, showSendToCloud: false, showTips: false,
  modeBarButtonsToRemove: ["select2d", "lasso2d"], toImageButtonOptions: {scale: 2},
};
const plots = [...document.querySelectorAll(".plot")];
const drawn = Promise.all(
  plots.map(plot => Plotly.newPlot(plot, {...JSON.parse(plot.nextElementSibling.textContent), config}))
);
addEventListener("beforeprint", () => plots.forEach(plot => {  // each within a sheet of A4 or Letter
  const fit = Math.min(1, 850 / parseFloat(plot.style.height));
  plot.style.setProperty("--fit", fit);
  Plotly.relayout(plot, {width: 700 / fit});
}));
addEventListener("afterprint", () => plots.forEach(plot => Plotly.relayout(plot, {width: null, autosize: true})));
"""


def has_data(figure: go.Figure) -> bool:
    arrays = (trace[key] for trace in figure.data for key in ("x", "y", "z", "r") if key in trace)
    return any(array is not None and len(array) for array in arrays)


def figure_html(figure: go.Figure) -> str:
    """The title and subtitle go above the plot as text, which wraps in a narrow window and can be searched."""
    content = figure.to_dict()
    layout = content["layout"] | {"template": TEMPLATE}
    title, height = layout.pop("title", {}), layout.pop("height", _DEFAULT_HEIGHT)
    heading, caption = _as_html(title.get("text", "")), _as_html(title.get("subtitle", {}).get("text", ""))
    text = to_json_plotly({"data": _compact(content["data"]), "layout": layout}).replace("<", "\\u003c")
    return (
        f"<figure>{f'<h2>{heading}</h2>' * bool(heading)}{f'<p>{caption}</p>' * bool(caption)}"
        f'<div class="wide"><div class="plot" style="height: {height:g}px"></div>'
        f'<script type="application/json">{text}</script></div></figure>\n'
    )


def drawing_scripts() -> str:
    """Once in a page, after its figures."""
    return f"<noscript>The plots need JavaScript.</noscript><script>{get_plotlyjs()}</script><script>{_DRAW}</script>"


def _as_html(text: str) -> str:
    parts = _ALLOWED_TAG.split(text)
    return "".join(part if index % 2 else escape(unescape(part), quote=False) for index, part in enumerate(parts))


def _compact(item: Any) -> Any:
    """Plotly stores NumPy arrays in binary. Single precision halves them, where the difference could not be seen."""
    if isinstance(item, list):
        return [_compact(each) for each in item]
    if not isinstance(item, dict):
        return item
    if item.get("dtype") != "f8":
        return {key: _compact(value) for key, value in item.items()}
    values = np.frombuffer(base64.b64decode(item["bdata"]))
    finite = values[np.isfinite(values)]
    with np.errstate(over="ignore"):
        if len(finite) and np.abs(finite.astype(np.float32) - finite).max() > _ROUNDING * np.ptp(finite):
            return item
    return item | {"dtype": "f4", "bdata": base64.b64encode(values.astype(np.float32).tobytes()).decode()}
