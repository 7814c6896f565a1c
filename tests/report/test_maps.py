import numpy as np
import pandas as pd
import pytest

import knnexp
from knnexp.messages import KnnexpError
from knnexp.report.charts.label_placement import place_labels
from knnexp.report.charts.maps import DecisionMaps
from knnexp.report.figures.pictures import maps_figure
from knnexp.report.html.page import report_html
from tests.report.records import PLAIN, dataset, record

pytestmark = pytest.mark.filterwarnings("error")


def scene_of(run):
    return DecisionMaps(run.dataset().diagnostics.maps, run.dataset().info.table.classes)


def test_the_foods_maps_name_every_food(foods, legible):
    texts = legible(maps_figure(foods))
    names = scene_of(foods).maps.names
    assert len(names) == 15
    assert {texts.count(name) for name in [*names, "tomate", "piña"]} == {3}
    assert {"k = 1", "k = 4", "fruta", "dulzura", "crujiente"} <= set(texts)


def test_the_tomato_is_joined_to_its_neighbours(foods):
    scene = scene_of(foods)
    names = dict(zip(zip(scene.maps.x, scene.maps.y, strict=True), scene.maps.names, strict=True))
    _, *links = scene.background(4)
    ends = {names[link.x[1], link.y[1]] for link in links if (link.x[0], link.y[0]) == (6, 4)}
    assert ends == {"naranja", "uva", "nuez", "ejote", "pescado"}


def test_at_k_1_each_point_lies_on_a_paler_shade_of_its_own_colour(foods):
    chart = scene_of(foods).chart(1)
    pixels, points = chart.marks[0].rgb, [m for m in chart.marks if getattr(m, "label", "")][:15]
    for point in points:
        own = np.array(list(bytes.fromhex(point.style.colour[1:])))
        x, y = chart.x.position(point.x[0]), chart.y.position(point.y[0])
        under = pixels[int((1 - y) * len(pixels)), int(x * len(pixels))]
        assert under == pytest.approx(255 - 0.3 * (255 - own), abs=1)
    assert len(points) == 15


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
    figure = maps_figure(run._result)
    legible(figure)
    assert not len(figure.axes[0].get_yticks())
    assert "Decision map at" in report_html(run._result)
