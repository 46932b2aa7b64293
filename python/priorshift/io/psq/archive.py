"""The container: a zip of a JSON manifest and the binary blobs that it lists, all checksummed."""

import json
import zlib
from collections.abc import Sequence
from hashlib import sha256
from typing import Any, BinaryIO, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from priorshift.io.psq.migrations import VERSION

MOST_BYTES = 4 << 30
MOST_MANIFEST_BYTES = 64 << 20

_FORMAT = "priorshift"
_MANIFEST, _CHECKSUM = "manifest.json", "manifest.sha256"
# The first member's name stands at a fixed offset, which tells these files from other zips.
_NAME_OFFSET = 30


class RefusedError(ValueError):
    """Why a file cannot be opened, as a clause that follows its name."""


class Archive(NamedTuple):
    manifest: dict[str, Any]
    blobs: Sequence[bytes]


def damaged(detail: object) -> RefusedError:
    return RefusedError(
        f"is damaged or was altered: {str(detail).rstrip('.')}. Restore it from a copy, or save it "
        "again."
    )


def is_archive(start: bytes) -> bool:
    """Whether a file that starts with these bytes claims to be a ``.psq`` file."""
    return start.startswith(b"PK\3\4") and start.startswith(_MANIFEST.encode(), _NAME_OFFSET)


def write(file: BinaryIO, archive: Archive) -> None:
    """The same archive always gives the same bytes."""
    checksums = [sha256(blob).hexdigest() for blob in archive.blobs]
    manifest = {"format": _FORMAT, "version": VERSION, **archive.manifest, "blobs": checksums}
    text = json.dumps(manifest, allow_nan=False).encode()
    _check_sizes(len(text), len(text) + sum(map(len, archive.blobs)))
    members = {_MANIFEST: text, _CHECKSUM: sha256(text).hexdigest().encode()}
    members |= {f"blobs/{number}": blob for number, blob in enumerate(archive.blobs)}
    with ZipFile(file, "w") as container:
        for name, content in members.items():
            container.writestr(ZipInfo(name), content, ZIP_DEFLATED, compresslevel=1)


def read(file: BinaryIO) -> Archive:
    start = file.read(64)
    if not start.startswith(b"PK"):
        raise _foreign() if start else RefusedError("is empty. Save it again.")
    try:
        with ZipFile(file) as container:
            return _read_members(container)
    except RefusedError:
        raise
    except (BadZipFile, EOFError, OSError, RuntimeError, ValueError, zlib.error) as error:
        raise damaged(f"it is cut short, or its bytes have changed ({error})") from None


def _read_members(container: ZipFile) -> Archive:
    sizes = {info.filename: info.file_size for info in container.infolist()}
    if _MANIFEST not in sizes:
        raise _foreign()
    _check_sizes(sizes[_MANIFEST], sum(sizes.values()))
    text = _member(container, _MANIFEST)
    manifest = json.loads(text)
    if not isinstance(manifest, dict) or manifest.get("format") != _FORMAT:
        raise _foreign()
    _check_version(manifest.get("version"))  # First, since a later one may checksum differently.
    if _member(container, _CHECKSUM).strip() != sha256(text).hexdigest().encode():
        raise damaged("its manifest does not match its checksum")
    if not isinstance(checksums := manifest.get("blobs"), list):
        raise damaged("its manifest has no list of blobs")

    blobs = []
    for number, checksum in enumerate(checksums):
        blobs.append(_member(container, f"blobs/{number}"))
        if sha256(blobs[-1]).hexdigest() != checksum:
            raise damaged(f"blob {number} does not match its checksum")
    return Archive(manifest, blobs)


def _member(container: ZipFile, name: str) -> bytes:
    try:
        info = container.getinfo(name)
    except KeyError:
        raise damaged(f"its member {name} is missing") from None
    if info.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise damaged(f"its member {name} is compressed in an unknown way")
    with container.open(info) as member:
        return member.read(info.file_size)  # The bound holds even if the size is a lie.


def _check_version(version: object) -> None:
    if type(version) is not int or version < 1:
        raise damaged("it has no format version")
    if version > VERSION:
        raise RefusedError(
            f"has format version {version}, but this priorshift reads only up to {VERSION}. "
            "Upgrade priorshift."
        )


def _check_sizes(manifest: int, total: int) -> None:
    if total > MOST_BYTES:
        raise RefusedError(f"unpacks to {total:,} bytes, past the limit of {MOST_BYTES:,}.")
    if manifest > MOST_MANIFEST_BYTES:
        raise RefusedError(
            f"has a manifest of {manifest:,} bytes, past the limit of {MOST_MANIFEST_BYTES:,}."
        )


def _foreign() -> RefusedError:
    return RefusedError(
        "is not a priorshift file. Give one that priorshift.save, or the fit, summarize or merge "
        "command, wrote."
    )
