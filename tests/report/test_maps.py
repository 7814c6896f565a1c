import numpy as np
import pandas as pd
import pytest

import knnexp
from knnexp.messages import KnnexpError
from knnexp.report.figures.maps import maps_figure
from knnexp.report.html.page import report_html
from knnexp.report.map_data import MapData
from knnexp.report.square_axes import place_labels
from tests.report.records import PLAIN, dataset, record

pytestmark = pytest.mark.filterwarnings("error")


def scene_of(run):
    return MapData(run.dataset().diagnostics.maps, run.dataset().info.table.classes)


def test_the_foods_maps_name_every_food(foods, legible):
    texts = legible(maps_figure(foods))
    names = scene_of(foods).maps.names
    assert len(names) == 15
    assert {texts.count(name) for name in [*names, "tomate", "piña"]} == {3}
    assert {"k = 1", "k = 4", "fruta", "dulzura", "crujiente"} <= set(texts)


def test_the_tomato_is_joined_to_its_neighbours(foods):
    scene = scene_of(foods)
    names = {tuple(point): name for point, name in zip(scene.points, scene.maps.names, strict=True)}
    ends = {names[tuple(end)] for start, end in scene.links(4) if (start == scene.asked[0]).all()}
    assert ends == {"naranja", "uva", "nuez", "ejote", "pescado"}


def test_at_k_1_each_point_lies_on_a_paler_shade_of_its_own_colour(foods):
    scene = scene_of(foods)
    pixels = scene.regions(1)
    for (x, y), mark in zip(scene.points, scene.marks, strict=True):
        own = np.array(list(bytes.fromhex(mark.colour[1:])))
        under = pixels[int((1 - y) * len(pixels)), int(x * len(pixels))]
        assert under == pytest.approx(255 - 0.3 * (255 - own), abs=1)


def test_a_projection_says_what_it_does_not_show(regression, legible):
    assert "may be far apart" in " ".join(legible(maps_figure(regression)))


def test_names_stay_text(awkward, legible):
    assert {"<b>x</b>", "$a$", "_x", "[red]", "+", "-1"} <= set(legible(maps_figure(awkward)))


def test_a_name_with_no_room_is_left_off():
    labels = place_labels([f"row {number}" for number in range(20)], np.full((20, 2), 0.5), 0)
    assert labels[0].text == "row 0"
    assert len(labels) <= 8


def test_a_run_without_extras_says_why_it_has_no_maps():
    with pytest.raises(KnnexpError, match="skipped the report"):
        maps_figure(record(dataset()))


def test_one_column_has_no_second_axis(legible):
    frame = pd.DataFrame({"x": range(12), "y": [*"aaaaaabbbbbb"]})
    run = knnexp.run({"dataset": {"target": "y"}, **PLAIN}, data=frame, report=True)
    figure = maps_figure(run.record)
    legible(figure)
    assert not len(figure.axes[0].get_yticks())
    assert "Decision map at k = 1" in report_html(run.record, b"")
