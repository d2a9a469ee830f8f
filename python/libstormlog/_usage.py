"""The bytes in use.

A `device` is "cpu", "cuda:N", "hip:N", a number, or anything that prints as one, such as a tensor's
device. None picks the device that was used most, a GPU before the host.
"""

from dataclasses import dataclass

from ._library import UsageStruct, check, encode_device, required


@dataclass(frozen=True)
class Usage:
    """One allocator's memory on one device. The names are empty if nothing was allocated there."""

    live_bytes: int
    peak_bytes: int
    reserved_bytes: int
    peak_reserved_bytes: int
    allocator: str
    device: str


def usage(device: object = None) -> Usage:
    found = UsageStruct()
    check(required().read_usage(encode_device(device), found))
    return Usage(
        found.live_bytes,
        found.peak_bytes,
        found.reserved_bytes,
        found.peak_reserved_bytes,
        found.allocator.decode(),
        found.device.decode(),
    )


def current_bytes(device: object = None) -> int:
    return usage(device).live_bytes


def peak_bytes(device: object = None) -> int:
    return usage(device).peak_bytes
