"""The page that every report is."""

import base64
import json
import re
from datetime import date
from importlib import metadata

import numpy as np
import pytest

from browser import check_report, opened
from flywheel_control.machine.scheduled_system import ScheduledSystem
from flywheel_tools.reports.page import check_report_path, write_report
from flywheel_tools.reports.rig_values import rig_values
from flywheel_tools.reports.style import add_limit, new_figure, plain
from support import RIG

MARKUP = '</script><!--<script><a href="link.html">µ</a> & <img src="image.png" onerror="console.error(1)">'
TIME = np.linspace(0, 1, 200)


def sine(title="Sine", time=TIME, name="sine"):
    return new_figure(title).add_scatter(x=time, y=np.sin(20 * TIME), name=plain(name), showlegend=True)


def test_a_report_is_drawn_offline_and_markup_in_it_stays_text(tmp_path):
    figure, first_day = sine(MARKUP, name=MARKUP), date.today()
    add_limit(figure, 2, MARKUP)
    figures, rig = (
        [figure, new_figure("Left out").add_scatter(x=[], y=[]), sine()],
        RIG.model_copy(update={"name": MARKUP}),
    )
    report = write_report(tmp_path / "r.html", MARKUP, MARKUP, {MARKUP: MARKUP}, figures, [[[MARKUP]]], rig=rig)
    shown, source = check_report(report), report.read_text()
    assert shown.count(MARKUP) == 8 and "Left out" not in shown and "Sine" in shown
    assert re.search(rf"({first_day}|{date.today()}) .* flywheel {metadata.version('flywheel')}", shown)
    assert "<th>name</th><td>&lt;/script&gt;" in source and source.count("* plotly.js v") == 1


def test_a_narrow_window_scrolls_only_its_plots_and_a_printed_page_fits_them(tmp_path):
    report = write_report(tmp_path / "r.html", "x" * 200, "", {"name": "y" * 200}, [sine()], [[["z" * 200]]], rig=RIG)
    with opened(report, width=500) as page:
        assert page.execute_script("return document.documentElement.scrollWidth <= innerWidth")
        page.execute_script("dispatchEvent(new Event('beforeprint'))")
        assert page.execute_script("return document.querySelector('.main-svg').clientWidth") == 700


def test_a_limit_line_and_the_data_beyond_it_are_both_in_view(tmp_path):
    figures = [new_figure("").add_scatter(y=[1, peak]).update_yaxes(type="log") for peak in (2, 1000)]
    for figure in figures:
        add_limit(figure, 25)
    with opened(write_report(tmp_path / "r.html", "", "", {}, figures)) as page:
        below, beyond = page.execute_script("return plots.map(plot => 10 ** plot._fullLayout.yaxis.range[1])")
    assert 25 < below < 50 and beyond >= 1000


def test_the_browser_check_fails_on_a_request(tmp_path):
    report = write_report(tmp_path / "r.html", "", "", {}, [sine()])
    report.write_text(report.read_text().replace("<header>", '<img src="image.png"><header>', 1))
    with pytest.raises(AssertionError, match=r"image\.png"):
        check_report(report)


@pytest.mark.parametrize(("start", "precision"), [(0, "f4"), (1.8e9, "f8")])
def test_arrays_have_single_precision_unless_that_would_show(tmp_path, start, precision):
    source = write_report(tmp_path / "r.html", "", "", {}, [sine(time=start + TIME)]).read_text()
    stored = json.loads(re.search('<script type="application/json">(.*?)</script>', source)[1])["data"][0]["x"]
    assert stored["dtype"] == precision
    assert np.frombuffer(base64.b64decode(stored["bdata"]), precision) - start == pytest.approx(TIME, abs=1e-6)


def test_a_report_without_plots_is_small(tmp_path):
    assert write_report(tmp_path / "r.html", "", "", {}, [new_figure("Empty")], rig=RIG).stat().st_size < 10_000


def test_a_report_of_release_0_4_0_may_be_replaced(tmp_path):
    (old := tmp_path / "r.html").write_text(
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><title>Flywheel: tour</title><style>\n'
        "body { font: 16px/1.5 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }\n"
    )
    check_report_path(old)
    assert write_report(old, "New", "", {}, [sine()]) == old
    check_report_path(old)


def test_the_rigs_values_have_the_keys_of_its_file():
    values = rig_values(RIG)
    assert float(values["rotor.mass_kg"]) == RIG.rotor.mass_kg and values["name"] == "reference"
    assert values["cautious"] == "false" and "controller" not in values
    own = ScheduledSystem(*np.zeros((4, 2, 5, 5)), RIG.period, np.array([0, 100]))
    line = rig_values(RIG.model_copy(update={"controller": own}))["controller"]
    assert "5 states at 2 speeds" in line and len(line) < 80
