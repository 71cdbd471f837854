"""The file that holds a live session: arrays and a JSON header in one NumPy archive."""

import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from syncrank_jax.errors import InputError

FORMAT_VERSION = 1


def encode(header: dict[str, Any], arrays: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    text = json.dumps({"format_version": FORMAT_VERSION, **header})
    np.savez_compressed(buffer, header=np.frombuffer(text.encode(), np.uint8), **arrays)
    return buffer.getvalue()


def decode(content: bytes, path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(content)) as archive:
            arrays = dict(archive)
        header = json.loads(arrays.pop("header").tobytes())
        version = header.pop("format_version")
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError) as error:
        raise InputError(f"{path} is not a saved ranking session, or is damaged.") from error
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this release reads {FORMAT_VERSION}."
        )
    return header, arrays
