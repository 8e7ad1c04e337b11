"""UDP sockets for the bench link, and the libc calls with which compiled code uses them."""

import socket
import struct
from typing import NamedTuple

from flywheel_control.compiled import c_function, compiled
from flywheel_control.files.config import InputError
from flywheel_control.records import Array

_recv, _send = (c_function(name, "intp", "intc", "uintp", "uintp", "intc") for name in ("recv", "send"))
_TRUE_LENGTH, _NO_WAIT = int(socket.MSG_TRUNC), int(socket.MSG_DONTWAIT)


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        host, _, port = text.strip().rpartition(":")
        if not host or not (port.isdecimal() and len(port) <= 5 and 0 < int(port) < 65536):
            raise InputError(f"{text!r}: expected HOST:PORT, with a port from 1 to 65535")
        try:
            return cls(socket.gethostbyname(host), int(port))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"{text!r}: expected an IPv4 address or a known host name ({error})") from error

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def open_link(listen: Address, peer: Address, timeout: float) -> socket.socket:
    """A socket that hears only `peer`, and on which `receive` waits at most `timeout` (s)."""
    link = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        link.bind(listen)
        link.connect(peer)
    except OSError as error:
        link.close()
        raise InputError(f"cannot listen on {listen} for {peer}: {error.strerror}") from error
    link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", *divmod(round(timeout * 1e6), 10**6)))
    return link


@compiled
def receive(descriptor: int, buffer: Array, wait: bool) -> int:
    """Read one datagram into an array. Returns its whole length, even if it did not fit, or -1 if there is none."""
    flags = _TRUE_LENGTH if wait else _TRUE_LENGTH | _NO_WAIT
    return _recv(descriptor, buffer.ctypes.data, buffer.size * buffer.itemsize, flags)


@compiled
def send(descriptor: int, buffer: Array) -> None:
    """Never waits. A datagram that cannot go is lost, like any other."""
    _send(descriptor, buffer.ctypes.data, buffer.size * buffer.itemsize, _NO_WAIT)
