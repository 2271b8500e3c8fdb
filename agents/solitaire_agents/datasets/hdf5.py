"""Appending episodes to the HDF5 file of a Minari dataset.

Minari's own writer compresses nothing, and crashes the process when the disk is full.
"""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py

_STEPS_A_CHUNK = 64
# A step changes few numbers, so arrays with many of them a step shrink many times over.
_COMPRESSION = {"compression": "gzip", "compression_opts": 1}
_BOOKKEEPING_BYTES = 1 << 20  # far more than HDF5 adds for an episode


def append_episode(path: Path, number: int, deal: int, arrays: Mapping[str, Any]) -> None:
    """`arrays` may hold dicts of arrays. The file must be an HDF5 file already."""
    # HDF5 cannot even close a file after a write has failed. So Python first takes the room that
    # the episode could need, and HDF5 gives back what is left of it.
    with path.open("ab") as file:
        file.write(bytes(_size(arrays) + _BOOKKEEPING_BYTES))
    with h5py.File(path, "r+", locking=False) as file:
        group = file.create_group(f"episode_{number}")
        steps = len(arrays["rewards"])
        group.attrs.update({"id": number, "options/deal": deal, "total_steps": steps})
        _add_arrays(group, arrays)


def start_file(path: Path) -> None:
    """Write an HDF5 file with no episode."""
    h5py.File(empty := io.BytesIO(), "w", track_order=True).close()
    path.write_bytes(empty.getvalue())


def _size(arrays: Any) -> int:
    return sum(map(_size, arrays.values())) if isinstance(arrays, Mapping) else arrays.nbytes


def _add_arrays(group: Any, arrays: Mapping[str, Any]) -> None:
    for name, values in arrays.items():
        if isinstance(values, Mapping):
            _add_arrays(group.create_group(name), values)
            continue
        step = values.shape[1:]
        layout = {"chunks": (_STEPS_A_CHUNK, *step), **_COMPRESSION} if step else {"chunks": True}
        group.create_dataset(name, data=values, maxshape=(None, *step), **layout)
