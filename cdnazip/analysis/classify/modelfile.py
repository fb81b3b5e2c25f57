"""The .cdm file, which docs/classifying.md describes.

| magic 8 | version 2 | header's size 4 | header, JSON | arrays | XXH3-128 of all before it 16 |
"""

import json
import math
import struct
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from cdnazip.analysis.classify import stored
from cdnazip.analysis.classify.calibration import Arrays
from cdnazip.analysis.classify.classes import METHODS, Classes, check_labels
from cdnazip.errors import ArchiveError
from cdnazip.outputs import StrPath, atomic_output, check_output

_MAGIC = b"\x89CDM\r\n\x1a\n"
_VERSION = 2
_START = struct.Struct("<8sHI")
_DIGEST_BYTES = 16
_DTYPES = {"u1": np.uint8, "u2": np.uint16, "i8": np.int64, "f8": np.float64}


def save_classes(
    classes: Classes, path: StrPath, *, overwrite: bool = False, threads: int | None = None
) -> None:
    check_output(path, overwrite=overwrite)
    is_new = classes.method == "compress"  # the other methods' files are as they were in version 1
    arrays = stored.with_large_tables(classes.arrays, threads) if is_new else classes.arrays
    kinds = {name: array.dtype.str[1:] for name, array in arrays.items()}
    listed = [{"name": name, "type": kinds[name], "shape": arrays[name].shape} for name in kinds]
    header = json.dumps({"method": classes.method, "classes": classes.labels, "arrays": listed}).encode()
    parts: list[Any] = [
        np.ascontiguousarray(arrays[name], "<" + kind).ravel().data for name, kind in kinds.items()
    ]
    digest = xxhash.xxh3_128()
    with atomic_output(path, overwrite=overwrite) as stream:
        for part in (_START.pack(_MAGIC, _VERSION if is_new else 1, len(header)), header, *parts):
            digest.update(part)
            stream.write(part)
        stream.write(digest.digest())


def load_classes(path: StrPath) -> Classes:
    with Path(path).open("rb") as stream:
        start = stream.read(_START.size)
        if len(start) < _START.size or not start.startswith(_MAGIC):
            raise ArchiveError(f"{path} is not a .cdm file: make one with `cdnazip train`")
        rest = memoryview(stream.read())
    _, version, header_size = _START.unpack(start)
    if version > _VERSION:
        raise ArchiveError(f"{path} has version {version} of the .cdm format: upgrade cdnazip to read it")
    body, digest = rest[:-_DIGEST_BYTES], xxhash.xxh3_128(start)
    digest.update(body)
    if digest.digest() != rest[-_DIGEST_BYTES:]:
        raise ArchiveError(f"{path} is damaged or cut short: its checksum is wrong")
    try:
        header = json.loads(bytes(body[:header_size]))
        method, labels = header["method"], header["classes"]
        if method not in METHODS:
            raise ArchiveError(f"its method, {method!r}, is unknown: upgrade cdnazip to read it")
        if version < 1 or not isinstance(labels, list):
            raise ValueError("no release wrote this")
        check_labels(labels)
        arrays = _read_arrays(header["arrays"], body[header_size:])
        if version == 1 and method == "compress":
            arrays = stored.from_version_1(arrays, len(labels))
        METHODS[method].validate(arrays, len(labels))
    except ArchiveError as error:
        raise ArchiveError(f"{path}: {error}") from error
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise ArchiveError(f"{path} is damaged: its header does not describe its contents") from error
    return Classes(method, labels, arrays)


def _read_arrays(listed: Any, data: memoryview) -> Arrays:
    arrays, at = {}, 0
    for each in listed:
        dtype, shape = _DTYPES[each["type"]], [np.uint32(size).item() for size in each["shape"]]
        array = np.frombuffer(data, "<" + each["type"], math.prod(shape), at)
        arrays[each["name"]] = np.require(array.reshape(shape), dtype, "A")
        at += array.nbytes
    if at != len(data) or len(arrays) != len(listed):
        raise ValueError("bytes are left over, or a name is repeated")
    return arrays
