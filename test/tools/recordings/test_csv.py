"""The CSV reader: every way of saving one drive gives that drive, or a message that names the cause."""

import datetime
import re

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from flywheel_control.files.config import InputError
from flywheel_tools.recordings import csv_table
from recordings import SAMPLES, TIMES, read, write_csv

IN_G_AND_DEGREES = SAMPLES / np.repeat([9.81, np.pi / 180], 3)
WITHOUT_GRAVITY = SAMPLES - [0, 0, 9.81, 0, 0, 0]
one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def file(tmp_path):
    return tmp_path / "drive.csv"


def assert_is_the_drive(path, **options):
    times, samples, _ = read(path, **options)
    assert times == pytest.approx(TIMES - TIMES[0], abs=2e-6)
    assert np.abs(samples - SAMPLES).max() < 1e-4


@one_folder
@given(
    separator=st.sampled_from([",", ";", "\t", "|", " ", ", "]),
    decimal_comma=st.booleans(),
    quoted=st.booleans(),
    upper_case=st.booleans(),
    title=st.sampled_from(["", "Drive 7\n\n", "Logger, version 2.1\nDate;31.12.2026\n", "# a, b, c\n", "\ufeff"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    footer=st.sampled_from(["", "\n\n", "End of log\n", "Total\n"]),
)
def test_a_file_reads_the_same_however_it_is_saved(
    file, separator, decimal_comma, quoted, upper_case, title, line_end, footer
):
    rows = [line.split(",") for line in write_csv(file).read_text().splitlines()]
    quote = '"' * (quoted or (decimal_comma and "," in separator))
    cells = ([quote + (cell.replace(".", ",") if decimal_comma else cell) + quote for cell in row] for row in rows)
    text = title + "".join(separator.join(row) + line_end for row in cells) + footer
    file.write_bytes((text.upper() if upper_case else text).encode())
    assert_is_the_drive(file)


@pytest.mark.parametrize(
    ("header", "samples"),
    [
        ("time,ax,ay,az,roll_rate,pitch_rate,yaw_rate\n-,-,-,-,-,-,-", SAMPLES),
        ("time,ax (m·s⁻²),ay (m·s⁻²),az (m·s⁻²),gx,gy,gz", SAMPLES),
        ("t_s,acc_x,acc_y,acc_z,gyro_x,gyro_y,gyro_z", SAMPLES),
        ("Time (s),AccX(g),AccY(g),AccZ(g),AsX(°/s),AsY(°/s),AsZ(°/s)", IN_G_AND_DEGREES),
        ("time,ax_g,ay_g,az_g,gx_dps,gy_dps,gz_dps", IN_G_AND_DEGREES),
        ("time,ax,ay,az,gx,gy,gz\ns,g,g,g,deg/s,deg/s,deg/s", IN_G_AND_DEGREES),
        ("time,w_z [rad s^-1],w_y [rad s^-1],w_x [rad s^-1],a_z [m s^-2],a_y [m s^-2],a_x [m s^-2]", SAMPLES[:, ::-1]),
        (
            "time,gFx,gFy,gFz,wx,wy,wz,ax,ay,az",
            np.hstack([IN_G_AND_DEGREES[:, :3], SAMPLES[:, 3:], WITHOUT_GRAVITY[:, :3]]),
        ),
        ("time,mag_x,mag_y,mag_z,xacc,yacc,zacc,xgyro,ygyro,zgyro", np.hstack([SAMPLES[:, :3] + 30, SAMPLES])),
    ],
)
def test_headers_that_name_sensors_and_units_need_no_options(file, header, samples):
    assert_is_the_drive(write_csv(file, header, samples=samples))


def moments(pattern):
    start = datetime.datetime(2026, 12, 31, 23, 59, 57)
    return [pattern(start + datetime.timedelta(seconds=time)) for time in TIMES]


@pytest.mark.parametrize(
    "times",
    [
        TIMES * 1000,
        np.round(TIMES * 1e6).astype(int),
        np.round(TIMES * 1e9).astype(int) + 1_707_663_721_331_726_600,
        TIMES + 1.7e9,
        moments(lambda moment: f"{moment:%Y-%m-%dT%H:%M:%S.%f}+01:00"),
        moments(lambda moment: f"{moment:%d.%m.%Y %H:%M:%S.%f}"),
        moments(lambda moment: f"{moment:%m/%d/%y %I:%M:%S.%f %p}"),
        moments(lambda moment: f"{moment:%d-%m-%Y}_{moment.hour}:{moment.minute}:{moment.second}:{moment.microsecond}"),
    ],
    ids=["ms", "us", "epoch ns", "epoch s", "iso", "german", "american", "unpadded"],
)
def test_time_reads_in_any_unit_or_spelling_also_over_midnight(file, times):
    assert_is_the_drive(write_csv(file, times=times))


def test_a_counter_and_a_stated_rate_stand_in_for_time(file):
    header = "// Sample rate: 200.0Hz\nCounter\tAcc_X\tAcc_Y\tAcc_Z\tGyr_X\tGyr_Y\tGyr_Z"
    assert_is_the_drive(write_csv(file, header, (65_000 + np.arange(len(TIMES))) % 2**16, separator="\t"))


def test_the_options_supply_columns_units_axes_and_gravity(file):
    turned = WITHOUT_GRAVITY / np.repeat([9.81, np.pi / 180], 3) * [-1, -1, 1, -1, -1, 1]
    write_csv(file, "", TIMES * 1000, turned)
    options = {"columns": "time,ax,ay,az,gx,gy,gz", "accel_unit": "g", "gyro_unit": "deg/s", "time_unit": "ms"}
    assert_is_the_drive(file, axes="back,right,up", no_gravity=True, **options)


def test_the_gyroscope_may_have_its_own_file_or_its_own_rows(file, tmp_path):
    halves = np.arange(2 * len(TIMES) - 1) * 0.0025 + TIMES[0]
    rates = np.stack([np.interp(halves, TIMES, axis) for axis in SAMPLES[:, 3:].T], axis=1)
    write_csv(file, "time,z,y,x", samples=SAMPLES[:, 2::-1])
    assert_is_the_drive(file, gyro_file=write_csv(tmp_path / "gyro.csv", "time,x,y,z", halves, rates))

    rows = [line.split(",") for line in write_csv(file).read_text().splitlines()]
    apart = [each for row in rows[1:] for each in ([*row[:4], "", "", ""], [row[0], "", "", "", *row[4:]])]
    file.write_text("\n".join(map(",".join, [rows[0], *apart])))
    assert_is_the_drive(file)


@pytest.mark.parametrize(
    ("contents", "options", "message"),
    [
        ({"header": ""}, {}, "has no header.*--columns"),
        ({"samples": IN_G_AND_DEGREES}, {}, "Give --accel-unit g --gyro-unit deg/s$"),
        ({"samples": IN_G_AND_DEGREES}, {"accel_unit": "g"}, "--gyro-unit deg/s"),
        ({"samples": WITHOUT_GRAVITY}, {}, "--no-gravity"),
        ({}, {"no_gravity": True}, "contradicts --no-gravity"),
        ({}, {"accel_unit": "g"}, "9.\\.. m/s².*--accel-unit"),
        ({"samples": SAMPLES * [1, -1, -1, 1, -1, -1]}, {}, "upside down.*--axes forward,right,down"),
        (
            {"header": "time,ax (g),ay (g),az (g),gx,gy,gz"},
            {"accel_unit": "m/s2"},
            "in g, which contradicts --accel-unit",
        ),
        ({"header": "time,ax (ft/s2),ay (ft/s2),az (ft/s2),gx,gy,gz"}, {}, "no unit that is known.*--accel-unit"),
        ({"header": "time,ax,ay,az,gx,gy,speed"}, {}, "one column each for x, y and z, found gx, gy"),
        (
            {"header": "time,acc1_x,acc1_y,acc1_z,acc2_x,acc2_y,acc2_z", "samples": SAMPLES[:, [0, 1, 2] * 2]},
            {},
            "several",
        ),
        ({"header": "row,ax,ay,az,gx,gy,gz"}, {}, "no column for the time.*--sample-rate"),
        ({"times": np.arange(len(TIMES))}, {}, "does not tell its unit.*--time-unit"),
        ({"times": np.round(TIMES + 1.7e9)}, {}, "repeat the time before.*--sample-rate"),
        ({"times": TIMES[::-1]}, {}, "runs backwards"),
        ({"times": TIMES * 1000}, {"time_unit": "s"}, "0.2 Hz.*--time-unit"),
    ],
)
def test_what_is_ambiguous_or_contradictory_names_its_cause_and_the_option(file, contents, options, message):
    with pytest.raises(InputError, match=message):
        read(write_csv(file, **contents), **options)


@pytest.mark.parametrize(
    ("row", "message"),
    [("5,0,0,9.8x,0,0,0", "line 1001, column 4"), ("5,0,0", "line 1001"), ("5,0,0,9,8,0,0,0", "line 1001")],
)
@pytest.mark.parametrize("block", [300, 10_000])
def test_a_broken_row_is_named_by_its_line(file, monkeypatch, block, row, message):
    monkeypatch.setattr(csv_table, "BLOCK", block)
    lines = write_csv(file).read_text().splitlines()
    file.write_text("\n".join([*lines[:1000], row, *lines[1000:]]))
    with pytest.raises(InputError, match=message):
        read(file)


def test_a_last_row_that_is_cut_short_is_left_out_and_said_so(file):
    file.write_text(write_csv(file).read_text()[:-30])
    times, _, recording = read(file)
    assert len(times) == len(TIMES) - 1 and re.search(r"line 1201", recording.notices[0])


@one_folder
@given(st.integers(0, 1500), st.integers(0, 200), st.text('0123456789.,;:-e"\n\t ax\0', max_size=12))
def test_a_damaged_file_is_read_or_refused_and_never_crashes(file, start, length, inserted):
    text = write_csv(file, times=TIMES[:20], samples=SAMPLES[:20]).read_text()
    file.write_text(text[:start] + inserted + text[start + length :])
    try:
        assert len(read(file)[0]) >= 3
    except InputError as error:
        assert str(file) in str(error)


def test_a_file_of_sums_alone_is_refused(file):
    file.write_text("time,ax,ay,az\nmean,0,0,9.8\nmin,-1,-1,9\nmax,1,1,11\n")
    with pytest.raises(InputError, match="no rows of numbers"):
        read(file)


def test_columns_may_be_aligned_with_spaces_and_a_quoted_note_may_span_lines(file):
    rows = [line.split(",") for line in write_csv(file).read_text().splitlines()]
    file.write_text("".join("".join(cell.rjust(24) for cell in row) + " \n" for row in rows))
    assert_is_the_drive(file)
    notes = ["note", *["", '"kerb,\n""hard"""', ""] * len(rows)]
    file.write_text("\n".join(",".join([*row, note]) for row, note in zip(rows, notes, strict=False)))
    assert_is_the_drive(file)
