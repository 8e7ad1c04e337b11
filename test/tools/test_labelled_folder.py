"""Reading the user's recordings and their labels.csv for `flywheel train --data`."""

import numpy as np
import pytest

from flywheel_control.files.config import InputError
from flywheel_control.inference.modes import Mode
from flywheel_control.machine.mounting import BODY_AXES, body_from_sensor
from flywheel_tools.training.labelled import UNLABELLED
from flywheel_tools.training.labelled_folder import read_folder
from recordings import SAMPLES, TIMES, write_bag, write_csv

HEADER = "file,mode,start_s,end_s,vehicle,axes,accel_unit\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drives")
    (folder / "van").mkdir()
    turned = SAMPLES @ body_from_sensor("right,forward,up") / np.repeat([9.81, 1], 3)
    write_csv(folder / "van/a.csv", "time,ax,ay,az,gx,gy,gz,speed_kmh", TIMES + 500, np.c_[turned, 18 + 0 * TIMES])
    write_csv(folder / "b.csv")
    write_bag(folder / "bag")
    return folder


def read(folder, labels, hold_out=(), notices=None):
    (folder / "labels.csv").write_text(labels, encoding="utf-8")
    return read_folder(folder, list(hold_out), BODY_AXES, [] if notices is None else notices)


def modes_at(recording, *times):
    return recording.modes_at(recording.stamps_ns[0] + np.array(times) * 1e9).tolist()


def test_each_file_is_read_with_its_options_and_labelled_from_its_first_sample(folder):
    rows = 'van/a.csv,cruise,,,van,"right,forward,up",g\nvan/a.csv,bump,3,4\nbag,turn,1,6,Bus\nbag,bump,3,4,bus\n'
    van, bus = read(folder, HEADER + rows, ["bus"])
    assert np.abs(van.samples - bus.samples).max() < 1e-4 and van.speeds == pytest.approx(5)
    assert np.isnan(bus.speeds).all()
    assert modes_at(van, 2.99, 3.01, 3.99, 4.01) == [Mode.CRUISE, Mode.BUMP, Mode.BUMP, Mode.CRUISE]
    assert modes_at(bus, 0.5, 2, 3.5, 5.9) == [UNLABELLED, Mode.TURN, Mode.BUMP, Mode.TURN]
    assert [(each.group, each.held_out) for each in (van, bus)] == [("van", False), ("bus", True)]


def test_a_spreadsheets_labels_read_the_same(folder):
    notices = []
    saved = "\ufeffOur drives\r\n\r\nMode;File;Start (s);End (s);Note\r\n"
    saved += " Bump ;b.csv;3,25;4;kerb\r\n;;;;\r\nbump;bag;1;2\r\n"
    first, second = read(folder, saved, ["b.*"], notices)
    assert modes_at(first, 3.24, 3.26) == [UNLABELLED, Mode.BUMP] and "No time is labelled cruise" in notices[0]
    assert [(each.group, each.held_out) for each in (first, second)] == [("b.csv", True), ("bag", False)]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (
            HEADER + "b.csv,pothole,1,2",
            "line 2: mode: expected one of cruise, bump, turn, ramp, brake, found 'pothole'",
        ),
        (HEADER + "b.csv,bump,1,2\nc.csv,bump,1,2", "line 3: file: .*'c.csv', which is not there"),
        (HEADER + "b.csv,bump,5,9", "line 2: the label lies outside b.csv, which lasts 6.00 s"),
        (HEADER + "b.csv,bump,503,504", "line 2: the label lies outside b.csv"),
        (HEADER + "b.csv,bump,2,", "end_s: expected a number, found ''"),
        (HEADER + "b.csv,bump,2,1", "expected 0 <= start_s < end_s"),
        (HEADER + "b.csv,bump,0:01,2", "start_s: expected a number, found '0:01'"),
        (HEADER + "b.csv,bump,1,2,van\nb.csv,bump,3,4,bus", "line 3: vehicle: an earlier row gives 'van'"),
        (HEADER + "b.csv,bump,1,2,van,right,forward,up", "line 2: has a cell under no heading"),
        (HEADER + "van/a.csv,bump,1,2", "Give --accel-unit g. In labels.csv, an option is a column"),
        ("file,mode,from,to\nb.csv,bump,1,2", "expected file, mode, start_s and end_s"),
        (HEADER, "holds no labels"),
    ],
)
def test_a_mistake_is_named_with_its_line(folder, labels, message):
    with pytest.raises(InputError, match=message):
        read(folder, labels)


@pytest.mark.parametrize(
    ("pattern", "message"), [("lorry", "matches no file or vehicle"), ("*", "leaves no recording")]
)
def test_what_is_held_out_has_to_be_a_part(folder, pattern, message):
    with pytest.raises(InputError, match=message):
        read(folder, HEADER + "b.csv,bump,1,2,van\nbag,bump,1,2,bus", [pattern])
