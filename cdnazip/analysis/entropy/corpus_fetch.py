"""Downloads the paper's sequences with EFetch, one of NCBI's E-utilities."""

import http.client
import io
import threading
import time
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
                status, records = "present", read(path)
            else:
                status, records = "fetched", _save(_efetch(url, entry.accession, email), path)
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
        f"the paper has no {name}: choose from {', '.join(e.locus for e in manifest.sequences())}"
    )


def _save(answer: bytes, path: Path) -> Records:
    # A server may report an error, or stop early, under status 200.
    if not (answer.lstrip().startswith(b"LOCUS") and answer.rstrip().endswith(b"\n//")):
        raise _RecordError(f"the answer is no whole GenBank record: {answer[:60]!r}")
    records = read(io.BytesIO(answer))
    with atomic_output(path, overwrite=False) as stream:
        stream.write(answer)
    return records


def _efetch(url: str, accession: str, email: str | None) -> bytes:
    query = {"db": "nuccore", "id": accession, "rettype": "gbwithparts", "retmode": "text", "tool": "cdnazip"}
    address = f"{url.rstrip('/')}/efetch.fcgi?{urlencode(query | ({'email': email} if email else {}))}"
    for delay in (0.0, *_RETRY_SECONDS):
        time.sleep(delay)
        try:
            return _get(address)
        except HTTPError as error:
            failure: CdnazipError = _RecordError(f"the server answered {error.code} {error.reason}")
            error.close()
            if error.code != 429 and error.code < 500:
                break
        except (OSError, http.client.HTTPException) as error:
            failure = CdnazipError(f"no answer from {url}: {getattr(error, 'reason', error)}")
    raise failure


def _get(address: str) -> bytes:
    with _one_at_a_time:
        try:
            with urlopen(address, timeout=_TIMEOUT_SECONDS) as response:
                return response.read(_MOST_BYTES)
        finally:
            time.sleep(_PAUSE_SECONDS)
