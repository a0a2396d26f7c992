"""A network that is all loopback. Python loads this at start-up, in each crawl under test.

Names resolve by the table below, and a connection to any address goes to 127.0.0.1 instead. So
no packet leaves the machine, even if the address guard is broken. Both steps are logged.
"""

import ipaddress
import os
import socket

PUBLIC = "192.88.99.1"  # a retired range, which counts as public
ADDRESSES = {
    "localhost": ["127.0.0.1"],
    "intranet.test": ["10.0.0.7"],
    "link-local.test": ["169.254.1.1"],
    "two-faced.test": ["10.0.0.8", PUBLIC],
    "missing.test": [],
}
_connect = socket.socket.connect
_looked_up = set()


def _log(line):
    with open(os.environ["NETWORK_LOG"], "a") as file:  # noqa: PTH123
        print(line, file=file)


def getaddrinfo(host, port, *_, **__):
    _log(f"resolve {host}")
    try:
        addresses = [str(ipaddress.ip_address(host))]
    except ValueError:
        addresses = ADDRESSES.get(host, [PUBLIC])
    if host == "rebinding.test" and host in _looked_up:
        addresses = ["10.0.0.9"]
    _looked_up.add(host)
    if not addresses:
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (one, port)) for one in addresses]


def connect(self, address):
    if self.family != socket.AF_UNIX:
        _log(f"connect {address[0]}")
        address = ("127.0.0.1" if self.family == socket.AF_INET else "::1", address[1])
    return _connect(self, address)


socket.getaddrinfo = getaddrinfo
socket.socket.connect = connect
