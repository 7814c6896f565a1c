"""What the pages' script needs to draw the curves. Scales and diagnoses are all settled here."""

import math
from dataclasses import asdict
from typing import Any

from knnexp.analysis.overfitting import KCurve, curves_of, diagnose, headline
from knnexp.engine.arrays import Floats
from knnexp.report import wording
from knnexp.report.curve_axes import KScale, k_scale, scale_of
from knnexp.report.figures import panel
from knnexp.report.figures.overlay import HEAD_ROOM, Overlay
from knnexp.report.text import number, printable
from knnexp.results.manifest import PARTS, Setting
from knnexp.results.result import DatasetResult

Json = dict[str, Any]


def curves_data(dataset: DatasetResult) -> Json:
    ks, best = k_scale(dataset.results()["k"]), dataset.recommended
    return {
        "ks": asdict(ks),
        "room": [panel.HEAD_ROOM, panel.FOOT_ROOM],
        "rootN": wording.root_n(dataset.info),
        "first": _parts(headline(dataset)),
        "recommended": {**_parts(best), "k": best.k},
        "scores": {score: _score_data(dataset, score, ks) for score in dataset.info.scores},
    }


def _score_data(dataset: DatasetResult, score: str, ks: KScale) -> Json:
    """One scale serves every scaler and vote, so that a change of either shows as a change."""
    curves, baseline = curves_of(dataset, score), dataset.info.baseline.get(score)
    scale = scale_of(curves, baseline)
    off = ", off the scale" if scale.baseline is None and baseline is not None else ""
    return {
        "scale": asdict(scale),
        "baseline": f"baseline {number(baseline)} ({wording.baseline_words(dataset.info)}{off})",
        "curves": [_diagnosed(curve, ks, dataset.recommended) for curve in curves],
    }


def _diagnosed(curve: KCurve, ks: KScale, recommended: Setting) -> Json:
    best_k = diagnose(curve).best_k
    star = recommended if _parts(curve) == _parts(recommended) else None
    sentence = wording.diagnosis_words(curve, ["metric"], brief=True)
    return {
        **_parts(curve),
        **_series(curve),
        "best": best_k,
        "zones": panel.zones(curve, ks, star),
        "sentence": printable(sentence + wording.unshaded_words(curve, star)),
        "peak": wording.peak_words(curve, best_k),
    }


def overlay_data(overlay: Overlay) -> Json:
    lines = [
        {
            **_series(line.curve),
            "label": printable(line.contender.label),
            "best": line.contender.setting.k,
            "colour": line.colour,
            "dashes": line.dashes,
        }
        for line in overlay.lines
    ]
    return {
        "ks": asdict(overlay.ks),
        "room": [HEAD_ROOM, panel.FOOT_ROOM],
        "scale": asdict(overlay.scores),
        "bands": overlay.has_bands,
        "training": overlay.has_training,
        "lines": lines,
    }


def _parts(setting: Setting | KCurve) -> Json:
    return {part: printable(getattr(setting, part)) for part in PARTS}


def _series(curve: KCurve) -> Json:
    return {
        "k": curve.k.tolist(),
        "train": _rounded(curve.train),
        "validation": _rounded(curve.validation),
        "se": _rounded(curve.se),
    }


def _rounded(values: Floats) -> list[float | None]:
    return [float(f"{value:.7g}") if math.isfinite(value) else None for value in values.tolist()]
