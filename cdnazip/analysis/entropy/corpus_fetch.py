"""Downloads the paper's sequences with EFetch, one of NCBI's E-utilities."""

import http.client
import io
import threading
import time
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import urlopen

from cdnazip.analysis.entropy import manifest
from cdnazip.analysis.inputs import read
from cdnazip.errors import CdnazipError, InputError
from cdnazip.outputs import StrPath, atomic_output
from cdnazip.sequence.records import Records

EUTILS = "https://eutils.ncbi.nlm.nih.gov/entrez/eutils"

_PAUSE_SECONDS = 0.34  # from an answer to the next request: NCBI allows three a second without a key
_RETRY_SECONDS = (1.0, 4.0)
_TIMEOUT_SECONDS = 60
_MOST_BYTES = 50_000_000  # the largest record has about a million
_one_at_a_time = threading.Lock()


class Fetched(NamedTuple):
    locus: str
    accession: str
    status: str  # "fetched", "present" or "failed"
    bases: int | None
    paper_bases: int | None
    note: str  # why it failed, or how its length differs, and what the record says that it is


class _RecordError(CdnazipError):
    """One record could not be had, though the server answers."""


def fetch_corpus(
    folder: StrPath, loci: Iterable[str] = (), *, email: str | None = None, url: str = EUTILS
) -> Iterator[Fetched]:
    """Save each of `loci`, by default all, as LOCUS.gb. A file that is already there is left alone."""
    if urlsplit(url).scheme not in ("http", "https"):
        raise InputError(f"{url} is not an http or https address")
    entries = [_entry(name) for name in loci] or manifest.sequences()
    Path(folder).mkdir(parents=True, exist_ok=True)
    for entry in entries:
        path, paper_bases = Path(folder, f"{entry.locus}.gb"), entry.published.bases
        try:
            if path.exists():
                status, records = "present", _already_there(path, entry)
            else:
                status, records = "fetched", _download(url, entry, email, path)
        except (_RecordError, InputError) as error:
            yield Fetched(entry.locus, entry.accession, "failed", None, paper_bases, str(error))
            continue
        bases = int(records.lengths.sum())
        notes = [] if paper_bases in (None, bases) else [f"length differs by {bases - (paper_bases or 0):+,}"]
        if paper_bases != bases and not entry.accession_checked:
            notes.append(f"check that this is the locus: {records.headers[0]}")
        yield Fetched(entry.locus, entry.accession, status, bases, paper_bases, "; ".join(notes))


def _entry(name: str) -> manifest.Entry:
    if entry := manifest.find(name):
        return entry
    raise InputError(
        f"the benchmark has no {name}: choose from {', '.join(e.locus for e in manifest.sequences())}"
    )


def _already_there(path: Path, entry: manifest.Entry) -> Records:
    try:
        return _checked(path.read_bytes(), entry)
    except _RecordError as error:
        raise _RecordError(f"remove {path} to fetch it again: {error}") from error


def _download(url: str, entry: manifest.Entry, email: str | None, path: Path) -> Records:
    query = {"db": "nuccore", "id": entry.accession, "rettype": "gbwithparts", "retmode": "text"}
    query |= {"tool": "cdnazip"} | ({"email": email} if email else {})
    address = f"{url.rstrip('/')}/efetch.fcgi?{urlencode(query)}"
    failure: CdnazipError
    for delay in (0.0, *_RETRY_SECONDS):
        time.sleep(delay)
        try:
            records = _checked(answer := _get(address), entry)
        except _RecordError as error:  # a server may report an error, or stop early, under status 200
            failure = error
        except http.client.IncompleteRead:
            failure = _RecordError("the answer was cut short")
        except HTTPError as error:
            failure = _RecordError(f"the server answered {error.code} {error.reason}")
            error.close()
            if error.code not in (408, 429) and error.code < 500:
                break
        except (OSError, http.client.HTTPException) as error:
            failure = CdnazipError(f"no answer from {url}: {getattr(error, 'reason', error)}")
        else:
            with atomic_output(path, overwrite=False) as stream:
                stream.write(answer)
            return records
    raise failure


def _checked(text: bytes, entry: manifest.Entry) -> Records:
    """`text` as records, if it is one whole GenBank record, and the one of `entry`."""
    from Bio import BiopythonParserWarning, GenBank

    if not text.rstrip().endswith(b"\n//"):
        raise _RecordError(f"this is no whole GenBank record: {text[:60]!r}")
    try:
        with warnings.catch_warnings(action="ignore", category=BiopythonParserWarning):
            record = GenBank.read(io.TextIOWrapper(io.BytesIO(text), "utf-8-sig", "replace"))
        records, stated = read(io.BytesIO(text)), int(record.size)
    except Exception as error:  # Biopython's parser raises errors of many classes, assertions among them
        raise _RecordError(f"this is not one GenBank record: {' '.join(str(error).split())}") from error
    if records.lengths.sum() != stated:
        raise _RecordError(f"the record has {records.lengths.sum():,} of its {stated:,} bases")
    names = [record.locus, *record.accession]
    if not any(manifest.find(name) == entry or _in_range(entry.accession, name) for name in names):
        raise _RecordError(f"this is the record {' '.join(dict.fromkeys(names[:2]))}, not {entry.accession}")
    return records


def _in_range(accession: str, listed: str) -> bool:
    """A record lists those that were merged into it, and a run of them as J00093-J00096."""
    first, _, last = listed.partition("-")
    return len(first) == len(accession) == len(last) and first <= accession <= last


def _get(address: str) -> bytes:
    with _one_at_a_time:
        try:
            with urlopen(address, timeout=_TIMEOUT_SECONDS) as response:
                return response.read(_MOST_BYTES)
        finally:
            time.sleep(_PAUSE_SECONDS)
