"""An evaluation as one HTML page with nothing outside it."""

import io
from base64 import b64encode
from collections.abc import Callable

from jinja2 import Environment, PackageLoader, StrictUndefined

from monitor.evaluation.validation import Json
from monitor.schema.extras import needs_extra

with needs_extra("fit"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def render_report(evaluation: Json) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    plots = {
        "ROC curves": _plot(lambda axes: _roc(axes, evaluation["detectors"])),
        "A calibration plot": _plot(lambda axes: _calibration(axes, evaluation["calibration"])),
    }
    return templates.get_template("report.html").render(**evaluation, plots=plots)


def _plot(draw: Callable[[Axes], None]) -> str:
    """Return one plot as SVG in base64. Each is a picture of its own, so that a phone can stack them."""
    figure = Figure(figsize=(4.5, 4), layout="constrained")
    draw(axes := figure.subplots())
    axes.plot([0, 1], [0, 1], color="0.8", linestyle="--", linewidth=1, zorder=0)
    axes.spines[["top", "right"]].set_visible(False)
    picture = io.BytesIO()
    figure.savefig(picture, format="svg")
    return b64encode(picture.getvalue()).decode()


def _roc(axes: Axes, detectors: Json) -> None:
    axes.set(title="ROC (a dot marks the threshold)", xlabel="false alarms", ylabel="recall")
    for name, found in detectors.items():
        if found["roc"]:
            (line,) = axes.plot(*found["roc"], label=f"{name}: {found['auroc']:.3f}")
            axes.plot(found["false_alarms"]["value"], found["recall"]["value"], "o", color=line.get_color())
            axes.legend(loc="lower right", frameon=False)


def _calibration(axes: Axes, bins: list[Json]) -> None:
    axes.set(title="Calibration", xlabel="mean score", ylabel="part that is labelled 1")
    scores = [each["score"] for each in bins]
    axes.vlines(scores, *zip(*(each["biased"]["interval"] for each in bins), strict=True), alpha=0.4)
    axes.plot(scores, [each["biased"]["value"] for each in bins], "o-")
