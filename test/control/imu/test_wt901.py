import os
import struct
import threading
import time
import tty

import numpy as np
import pytest
import serial
from hypothesis import given
from hypothesis import strategies as st

from flywheel_control.imu import wt901
from flywheel_control.imu.serial_driver import SerialImu
from flywheel_sim.emulation.wt901_emulator import Wt901Emulator
from support import wait_until

SAMPLE = np.array([1.0, -2.0, 9.81, 0.1, -0.2, 0.3])
# 1 g on z and 1000 °/s backwards about x, with the sums worked by hand.
PAIR = bytes.fromhex("5551 0000 0000 0008 0000 ae" + "5552 00c0 0000 0000 0000 67")


def test_frames_and_commands_have_the_makers_bytes():
    (sample,) = wt901.Parser().feed(PAIR)
    assert sample == pytest.approx([0, 0, 9.81, -np.radians(1000), 0, 0])
    assert wt901.command(wt901.KEY, wt901.UNLOCK) == bytes.fromhex("ff aa 69 88 b5")


@given(st.binary(max_size=60), st.integers(1, 30))
def test_after_any_rubbish_the_parser_finds_its_way_back_however_the_bytes_are_split(rubbish, size):
    stream, parser = PAIR + rubbish + PAIR * 3, wt901.Parser()
    samples = [sample for start in range(0, len(stream), size) for sample in parser.feed(stream[start : start + size])]
    assert len(samples) >= 3
    assert samples[-2] == pytest.approx(samples[0]) and samples[-1] == pytest.approx(samples[0])


def test_a_damaged_frame_does_not_pair_halves_of_different_samples():
    assert wt901.Parser().feed(PAIR[:11] + b"\0" * 22 + PAIR[11:] + b"\0") == []


def test_stamps_are_even_through_bursts_at_180_hz_and_a_backlog_is_dropped():
    stamper, stamps, sent = wt901.Stamper(), [], 0
    for read in range(1, 400):  # a USB adapter hands over its bytes every 16 ms
        due = int(read * 0.016 * 180)
        stamps += [stamp for stamp, _ in stamper.stamp([SAMPLE] * (due - sent), 10**18 + read * 16_000_000)]
        sent = due
        assert 0 <= 10**18 + read * 16_000_000 - stamps[-1] < 25_000_000
    assert np.diff(stamps).min() > 0
    assert np.diff(stamps[-500:]) == pytest.approx(1e9 / 180, rel=0.2)
    assert len(stamper.stamp([SAMPLE] * 7200, stamps[-1] + 40 * 10**9)) < 25


@pytest.fixture
def device(tmp_path):
    emulator, lock, done = Wt901Emulator(tmp_path / "imu"), threading.Lock(), threading.Event()

    def play():
        while not done.wait(0.002):
            with lock:
                emulator.step(time.monotonic(), SAMPLE)

    player = threading.Thread(target=play)
    player.start()
    yield emulator, lock
    done.set()
    player.join()
    emulator.unplug()


def test_the_driver_configures_a_new_sensor_and_reconnects_after_unplugging(tmp_path, device):
    (emulator, lock), imu = device, SerialImu(str(tmp_path / "imu"))
    assert wait_until(imu.read)[-1][1] == pytest.approx(SAMPLE, abs=0.005)
    assert emulator.saved == {wt901.CONTENT: 0x06, wt901.RATE: 0x0B, wt901.BAUD: 6, wt901.BANDWIDTH: 2}

    with lock:
        emulator.unplug()
    wait_until(lambda: not imu.read() and imu.problem)
    with lock:
        emulator.plug_in()
    assert wait_until(imu.read)[-1][1] == pytest.approx(SAMPLE, abs=0.005)
    assert imu.problem is None and imu.connections >= 2


def test_a_sensor_that_is_fast_already_gets_the_wide_band_too(tmp_path, device):
    emulator, lock = device
    with lock:
        emulator.registers |= {wt901.CONTENT: 0x06, wt901.RATE: 0x0B, wt901.BAUD: 6, wt901.BANDWIDTH: 4}
    wait_until(SerialImu(str(tmp_path / "imu")).read)
    wait_until(lambda: emulator.registers[wt901.BANDWIDTH] == 2)


def ble_frame(number, yaw=0):
    """1 g on z and 1000 °/s backwards about x, with its number as the count on x."""
    return b"\x55\x61" + struct.pack("<9h", number, 0, 2048, -16384, 0, 0, 0, 0, yaw)


def ble_numbers(stream, size):
    parser = wt901.BleParser()
    samples = [sample for start in range(0, len(stream), size) for sample in parser.feed(stream[start : start + size])]
    assert all(sample[1:] == pytest.approx([0, 9.81, -np.radians(1000), 0, 0]) for sample in samples)
    return [round(sample[0] / wt901.UNITS[wt901.ACCELERATION]) for sample in samples]


@given(st.integers(40, 59), st.integers(0, 19), st.integers(0, 7), st.integers(1, 50))
def test_a_ble_frame_that_lost_or_gained_bytes_is_left_out(place, lost, gained, size):
    stream = b"".join(map(ble_frame, range(10)))
    numbers = ble_numbers(stream[:place] + b"\xee" * gained * (not lost) + stream[place + lost :], size)
    assert set(numbers) >= {0, 4, 5, 6, 7, 8}


def test_neither_a_register_reply_nor_a_value_that_looks_like_a_header_is_taken_for_ble_motion():
    lookalikes = b"".join(ble_frame(number, yaw=0x6155) for number in range(5))
    reply = b"\x55\x71" + bytes(18)
    assert ble_numbers(lookalikes[5:] + ble_frame(7) + reply + lookalikes, 7) == [7, 0, 1, 2, 3]


def test_the_driver_reads_a_ble_model_asks_for_low_latency_and_sends_nothing(monkeypatch):
    asked, refuse = [], serial.Serial.set_low_latency_mode
    monkeypatch.setattr(serial.Serial, "set_low_latency_mode", lambda port, on: (asked.append(on), refuse(port, on)))
    (master, slave), done = os.openpty(), threading.Event()
    tty.setraw(slave)
    os.set_blocking(master, False)
    frame = ble_frame(0)[:9] + wt901.frame(wt901.ACCELERATION, (0, 0, 0))  # its values pass for a WT901's frame

    def play():
        while not done.wait(0.005):
            os.write(master, frame)

    player, imu = threading.Thread(target=play), SerialImu(os.ttyname(slave))
    player.start()
    try:
        assert wait_until(imu.read)[-1][1][:3] == pytest.approx([0, 0, 9.81])
        with pytest.raises(BlockingIOError):
            os.read(master, 1)
        assert imu.is_ble and set(asked) == {True}
    finally:
        done.set()
        player.join()
        os.close(master)
        os.close(slave)
