"""Appending episodes to the HDF5 file of a Minari dataset.

Minari's own writer compresses nothing, and crashes the process when the disk is full.
"""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

_STEPS_A_CHUNK = 64
# A step changes few numbers, so arrays with many of them a step shrink many times over.
_COMPRESSION = {"compression": "gzip", "compression_opts": 1}


def append_episode(path: Path, number: int, deal: int, arrays: Mapping[str, Any]) -> None:
    """After an OSError the file is of no use."""
    with _PatientFile(path, "r+") as disk:
        with h5py.File(disk, "r+" if number else "w", track_order=True) as file:
            group = file.create_group(f"episode_{number}")
            steps = len(arrays["rewards"])
            group.attrs.update({"id": number, "options/deal": deal, "total_steps": steps})
            _add_arrays(group, arrays)
        if disk.error is not None:
            raise disk.error


def _add_arrays(group: Any, arrays: Mapping[str, Any]) -> None:
    for name, values in arrays.items():
        if isinstance(values, Mapping):
            _add_arrays(group.create_group(name), values)
            continue
        step = values.shape[1:]
        layout = {"chunks": (_STEPS_A_CHUNK, *step), **_COMPRESSION} if step else {"chunks": True}
        group.create_dataset(name, data=values, maxshape=(None, *step), **layout)


class _PatientFile(io.FileIO):
    """A file whose writes never fail, since HDF5 cannot even close a file after one has.

    The first failure is kept in `error`. From then on, writes go to memory and reads find them.
    """

    def __init__(self, path: Path, mode: str) -> None:
        super().__init__(path, mode)
        self.error: OSError | None = None
        self._unwritten: list[tuple[int, bytes]] = []

    def write(self, buffer: Any) -> int:
        start, data = self.tell(), bytes(buffer)
        try:
            while self.error is None and (done := self.tell() - start) < len(data):
                super().write(data[done:])
        except OSError as error:
            self.error = error
        if self.error is not None:
            self._unwritten.append((start, data))
            self.seek(start + len(data))
        return len(data)

    def readinto(self, buffer: Any) -> int:
        start, out = self.tell(), np.frombuffer(buffer, np.uint8)
        out[super().readinto(buffer) :] = 0
        for at, data in self._unwritten:
            low, high = max(start, at), min(start + len(out), at + len(data))
            if low < high:
                out[low - start : high - start] = np.frombuffer(
                    data[low - at : high - at], np.uint8
                )
        return len(out)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return 0
