"""Seeded folders of all that a laboratory keeps, stored and restored with the writers' limits set low.

`python -m tests.archive.collection.laboratory FIRST STOP` tries those seeds, and names each that fails.
"""

import contextlib
import gzip
import io
import random
import sys
import tempfile
import traceback
from itertools import pairwise
from pathlib import Path
from unittest import mock

import cdnazip
from tests.archive import samples
from tests.archive.collection.trees import ODD_NAMES, files_in, plant

_COMPLEMENT = bytes.maketrans(b"ACGTacgt", b"TGCAtgca")
_BASE_OF_BYTE = b"ACGT" * 64

# Each trial lowers some of these, to one of the values.
_LIMITS = {
    "archive.linked.writer.MOST_BYTES": (700, 9000, 60_000),
    "archive.linked.writer.ENOUGH_BYTES": (1, 5000, 40_000),
    "archive.linked.writer.DEFAULT_BLOCK_BYTES": (3000, 50_000),
    "archive.linked.writer.SEEKABLE_BLOCK_BYTES": tuple(
        dict.fromkeys(("fast", "default", "best"), size) for size in (2500, 30_000)
    ),
    "archive.linked.writer.MEMBERS_PER_FRAME": (1, 5),
    "archive.linked.writer._MOST_HELD_BYTES": (0, 900),
    "archive.linked.writer._ENOUGH_OTHER_BYTES": (1, 9000),
    "archive.linked.gathering.MEMBERS_PER_FRAME": (2, 6),
    "archive.linked.gathering._READ_BYTES": (997,),
    "archive.linked.gathering._RECORD_REACH": (1, 300),
    "archive.linked.assemblies._FEW_RUNS": (0,),
    "archive.linked.masks._FEWEST_BYTES": (1,),
    "archive.linked.past._LONG_QUEUE": (0,),
    "archive.linked.text._LONGEST_PRIMER": (1, 2000),
    "archive.container._LONGEST_PRIMER": (100,),
    "archive.collection.feeding._AHEAD_BYTES": (1,),
    "archive.collection.reading._REMEMBERED_BYTES": (0,),
    "archive.collection.restoring._WRITTEN_AHEAD_BYTES": (1,),
    "archive.reference._PIECE_BYTES": (1000,),
    "archive.writer.FEWEST_READ_BYTES": (2000,),
    "archive.writer._FEWEST_BASES": (1, 20_000),
    "engines.walks.branches._MOST_RETURNS": (1,),
    "engines.walks.effort._FIRST_STEPS": (0,),
    "engines.walks.graph._MOST_EDGES": (20, 150, 1000),
    "engines.walks.samples._LONGEST_HISTORY": (2, 300),
    "engines.walks.search.finder._MOST_HABIT_BITS": (3,),
}


class Laboratory:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self._genomes = [self._ancestor() for _ in range(self.random.choice((1, 1, 2, 4)))]
        self._plasmids = [self._bases(self.random.randrange(30, 3000)) for _ in range(3)]
        self._divergence = self.random.choice((0, 0.0005, 0.003, 0.02, 0.1))
        self._untidiness = self.random.choice((0, 0.03, 0.3))

    def limits(self):
        share = self.random.choice((0.1, 0.4, 0.8))
        low = {name: self.random.choice(sizes) for name, sizes in _LIMITS.items() if self._chance(share)}
        if self._chance(0.6):
            low["engines.walks.branches._FEWEST_TRUNK_SAMPLES"] = self.random.randrange(1, 8)
            low["engines.walks.branches._FEWEST_TRUNK_STEPS"] = 0
        if self._chance(0.5):
            low |= {"archive.writer._EARLY_BYTES": 30_000, "archive.writer._GAUGED_BYTES": 25_000}
        return low

    def files(self):
        """Their contents, by their members' names."""
        others = self._alignment, self._flat_file, self._gff, self._reads, self._genes, self._scraps
        share, files = self.random.choice((0, 0.1, 0.5)), {}
        for number in range(self.random.choice((1, 3, 12, 40))):
            content = (self.random.choice(others) if self._chance(share) else self._draft)()
            if files and self._chance(0.05):
                content = self.random.choice(list(files.values()))
            folder = self.random.choice(("", "", "a/", "a/b/"))
            files[f"{folder}{number}{self.random.choice(ODD_NAMES) * self._chance(0.1)}.x"] = content
        return files

    def reference(self):
        if self._chance(0.6):
            return None
        return samples.fasta(self.random.choice(self._genomes) + self._bases(200))

    def _chance(self, share):
        return self.random.random() < share

    def _sometimes(self):
        return self._chance(self._untidiness)

    def _bases(self, count):
        return self.random.randbytes(count).translate(_BASE_OF_BYTE)

    def _ancestor(self):
        size, start = self.random.choice((60, 900, 6000, 25_000)), self.random.randrange(40_000)
        genome = samples.HUMHBB[start : start + size]
        return self._masked(genome) if self._chance(0.25) else genome

    def _masked(self, genome):
        parts = self._cut(genome, len(genome) // 150 + 1)
        parts[1::2] = map(bytes.lower, parts[1::2])
        return b"".join(parts)

    def _cut(self, letters, count):
        cuts = sorted(self.random.randrange(len(letters) + 1) for _ in range(count))
        return [letters[start:stop] for start, stop in pairwise([0, *cuts, len(letters)])]

    def _strain(self):
        genome = bytearray(self.random.choice(self._genomes))
        for _ in range(int(len(genome) * self._divergence * 2 * self.random.random() + self.random.random())):
            at, size = self.random.randrange(len(genome) + 1), int(self.random.paretovariate(0.6)) % 2000
            if self._chance(0.85):
                genome[at : at + 1] = self._bases(1)
                continue
            stretch, source = genome[at : at + size], self.random.randrange(len(genome) + 1)
            genome[at : at + size] = self.random.choice(
                (
                    b"",
                    stretch + self._bases(size),
                    stretch.translate(_COMPLEMENT)[::-1],
                    stretch + genome[source : source + size],
                    stretch[:6] * size,
                )
            )
        self._genomes.append(bytes(genome[:40_000]) or b"A")
        return self._genomes[-1]

    def _contig(self, letters):
        while self._sometimes():
            at, size = self.random.choice((0, len(letters), self.random.randrange(len(letters) + 1))), 1
            size += self.random.choice((0, 0, 9, 99, 3000))
            run = bytes([self.random.choice(b"NNNNnRYKMSWBDHV-*X.")]) * size
            letters = letters[:at] + run + letters[at + size * self._chance(0.5) :]
        if self._sometimes():
            letters = self.random.choice((bytes.lower, self._masked, lambda x: x.replace(b"T", b"U")))(
                letters
            )
        return letters.translate(_COMPLEMENT)[::-1] if self._chance(0.4) else letters

    def _fasta(self, records):
        width, ending = self.random.choice((60, 60, 70, 80, 1 << 20)), b"\r\n" if self._sometimes() else b"\n"
        title = self.random.choice((b"c{n}", b"NODE_{n}_length_{size}_cov_{size}.5", b"{n} len={size}"))
        lines = [b"\xef\xbb\xbf;made by hand"] * self._sometimes()
        for number, letters in enumerate(records):
            stated = len(letters) + self._sometimes()
            lines.append(b">" + title.replace(b"{n}", b"%d" % number).replace(b"{size}", b"%d" % stated))
            lines[-1] += self.random.choice((b"\0", b" \xff", b"\r")) * self._sometimes()
            lines += self._cut(letters, 9) if self._sometimes() else samples.wrap(letters, width).splitlines()
        return ending.join(lines) + ending * (not self._sometimes())

    def _draft(self):
        contigs = self._cut(self._strain(), self.random.choice((0, 0, 5, 90)))
        contigs += self.random.sample(self._plasmids, self.random.randrange(3))
        if self._chance(0.5):
            self.random.shuffle(contigs)
        return self._fasta(map(self._contig, contigs))

    def _genes(self):
        return self._fasta([self._strain()[:400] for _ in range(self.random.choice((9, 80)))])

    def _alignment(self):
        rows = [self._strain()[:300] for _ in range(self.random.choice((2, 30)))]
        return self._fasta(b"--".join(self._cut(row, 20)) for row in rows)

    def _flat_file(self):
        if self._chance(0.3):
            return samples.embl(self._strain())
        entries = []
        for number, letters in enumerate(self._cut(self._strain().lower(), self.random.choice((0, 4)))):
            entries.append(
                b"LOCUS       c%d %d bp\nFEATURES\n     gene  1..9\nORIGIN\n" % (number, len(letters))
            )
            for at in range(0, len(letters), 60):
                words = samples.wrap(letters[at : at + 60], 10).split()
                entries.append(b"%9d %s\n" % (at + 1, b" ".join(words)))
            entries.append(b"//\n")
        return b"".join(entries).replace(b"\n", b"\r\n" if self._sometimes() else b"\n")

    def _gff(self):
        rows = b"c0\tx\tCDS\t1\t90\t.\t+\t0\tID=a\n" * self.random.choice((1, 600))
        return b"##gff-version 3\n" + rows + b"##FASTA\n" + self._draft()

    def _reads(self):
        reads = [each[:150] for each in self._cut(self._strain(), self.random.choice((1, 60)))]
        return b"".join(b"@r%d\n%s\n+\n%s\n" % (n, read, b"F" * len(read)) for n, read in enumerate(reads))

    def _scraps(self):
        noise, draft = self.random.randbytes(self.random.choice((1, 3000))), self._draft()
        cut = draft[: self.random.randrange(len(draft) + 1)]
        return self.random.choice((b"", b">", b"\n", noise, samples.PROTEIN, cut, cut + noise + draft))


def try_seed(seed):
    """In the present folder, which must be empty."""
    laboratory = Laboratory(seed)
    files, reference, choose = laboratory.files(), laboratory.reference(), laboratory.random
    level, paths = choose.choice(("fast", "fast", "default", "best")), []
    for name, content in files.items():
        paths.append(name + ".gz" * (choose.random() < 0.1))
        plant(Path(), {paths[-1]: content if paths[-1] == name else gzip.compress(content, 1)})
    cuts = sorted({0, len(paths), *(choose.randrange(len(paths)) for _ in range(choose.choice((0, 1, 4))))})
    calls = [(paths[start:stop], choose.random() < 0.3) for start, stop in pairwise(cuts)]
    with contextlib.ExitStack() as stack:
        for name, value in laboratory.limits().items():
            stack.enter_context(mock.patch(f"cdnazip.{name}", value))
        options = {"reference": cdnazip.load_reference(reference), "threads": choose.choice((1, 2))}
        for threads in (1, 2):
            for some, seekable in calls:
                settings = options | {"threads": threads, "level": level, "seekable": seekable}
                cdnazip.pack(some, f"{threads}.cdz", append=True, **settings)
        assert Path("1.cdz").read_bytes() == Path("2.cdz").read_bytes()
        _check_members(files, choose, options)
        _check_regions(files, choose, options)
        _check_damage(files, choose, options)
        joined = b"".join(files.values())
        stored = cdnazip.compress(joined, level=level, seekable=choose.random() < 0.3, **options)
        assert cdnazip.decompress(stored, **options) == joined


def _check_members(files, choose, options):
    cdnazip.unpack("1.cdz", "whole", **options)
    assert files_in("whole") == files
    some = choose.sample(list(files), min(len(files), 4))
    with cdnazip.Collection("1.cdz", **options) as collection:
        assert [collection.read(name) for name in some] == [files[name] for name in some]
    cdnazip.unpack("1.cdz", joined := io.BytesIO(), members=some[:2], **options)
    assert joined.getvalue() == b"".join(files[name] for name in collection.namelist() if name in some[:2])


def _check_regions(files, choose, options):
    """They are as in an archive of the member alone."""
    name = choose.choice(list(files))
    alone = cdnazip.compress(files[name], level="fast", block_size=10**9)
    try:
        records = cdnazip.info(alone, records=True).records
    except cdnazip.InputError:  # it is no sequence
        return
    for record, length in choose.sample(records, min(len(records), 2)):
        start = choose.randint(1, max(length, 1))
        span = f":{start}-{start + choose.choice((0, 70, 9000))}"
        if record.isalnum() or record.startswith("NODE"):
            (found,) = cdnazip.extract("1.cdz", f"{record}@{name}{span}", **options)
            assert found.sequence == cdnazip.extract(alone, record + span)[0].sequence


def _check_damage(files, choose, options):
    """What comes back is right, and all else is named."""
    archive, errors = Path("1.cdz").read_bytes(), []
    at = choose.randrange(min(50, len(archive) - 1), len(archive))
    wrong = archive[:at] + (bytes([archive[at] ^ 4]) + archive[at + 1 :]) * (choose.random() < 0.7)
    report = cdnazip.unpack(wrong, "saved", on_error=errors.append, **options)
    saved = files_in("saved")
    assert errors and all(isinstance(each, cdnazip.ArchiveError) for each in errors)
    assert len(saved) == report.members and not saved.keys() & set(report.failed)
    for name, content in saved.items():
        assert content == files[name] if name in files else content in files.values()


if __name__ == "__main__":
    for number in range(*map(int, sys.argv[1:])):
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            try:
                try_seed(number)
            except Exception:
                print(f"seed {number}: {traceback.format_exc(-3)[-900:]}", flush=True)
