"""Archives of walks and collections that must decode for good. As a module, this writes the missing ones.

Never change or remove one. Beside each is the SHA-256 of its content, and of its members' names, modes and
times. Given names, it decodes those archives, and prints those that come out right.
"""

import hashlib
import io
from functools import partial
from pathlib import Path
from unittest import mock

import cdnazip
from cdnazip.analysis.inputs import read
from cdnazip.archive.container import ReferenceKey
from cdnazip.archive.contents import Contents
from cdnazip.archive.reader import decode_pieces
from cdnazip.archive.reference import Reference
from cdnazip.progress import ignore
from cdnazip.sequence.packed import MARGIN, PackedText
from tests.archive import golden, samples
from tests.archive.linked.strains import collection, draft, drafts, family, masked_drafts
from tests.archive.pinning import Pinned
from tests.archive.samples import HUMHBB, LAMBDA, fasta

FOLDER = Path(__file__).with_name("golden")
REFERENCE = fasta(LAMBDA[:20_000])


def _untidy_strains():
    """Every operation of the layout, and every spelling."""
    genomes = family(9, LAMBDA[:5000])
    return [
        fasta(genomes[0]),
        b"\xef\xbb\xbf;comment\r\n>empty\r\n>crlf\r\n" + samples.wrap(genomes[1], 70, b"\r\n") + b"\r\n",
        b">ragged\n"
        + samples.ragged(genomes[2])
        + b">crlf\r\n"
        + samples.ragged(genomes[2]).replace(b"\n", b"\r\n"),
        b">rna\n"
        + genomes[3].replace(b"T", b"U")
        + b"\n>lower rna\n"
        + genomes[3].lower().replace(b"t", b"u"),
        b"",
        fasta(b"N" * 70 + samples.replaced(genomes[4], 12, b"NRYK-") + b"N" * 3000) + b">unended",
        genomes[5],
        fasta(genomes[6][2000:] + genomes[6][:2000] + genomes[6][100:400] * 9),
        b"".join(fasta(genomes[7][at : at + 9 + at % 200], b"%d" % at) for at in range(0, 4800, 61)),
        fasta(samples.replaced(genomes[8], 400, b"ACGT")),
    ]


def _every_track():
    others = [samples.fastq(20), golden.alignment(40), samples.embl(LAMBDA[:1000]), samples.PROTEIN[:900]]
    return collection(drafts(3, ancestor=LAMBDA[:4000]), onto=collection([*_untidy_strains(), *others]))


def _grown(**options):
    """The second text is primed by the first."""
    files = drafts(20, ancestor=HUMHBB[:6000]) + [draft(each, 0) for each in family(6, HUMHBB[4000:12_000])]
    return collection(files[20:], onto=collection(files[:20], **options), **options)


def _masked():
    files = masked_drafts(30)
    return collection([*files[:20], *(samples.soft_masked(each.upper(), 90) for each in files[20:])])


def _stated_lengths():
    """As SPAdes names its contigs, but for one whose length is wrong."""
    contigs = [LAMBDA[at : at + 9 + at % 1200] for at in range(0, 9000, 97)]
    names = [b"NODE_%d_length_%d_cov_7.5" % (n, len(each) + (n == 40)) for n, each in enumerate(contigs)]
    return collection([b"".join(map(fasta, contigs, names))])


def _leaps():
    """The last member begins among hundreds of contigs."""
    contigs = [fasta((HUMHBB + LAMBDA)[at : at + 200], b"c") for at in range(0, 120_000, 200)]
    return collection([b"".join(contigs), contigs[590]])


def _one_file():
    return cdnazip.compress(b"".join(drafts(60)), level="fast")


def _many(count, length, recipe):
    return collection(drafts(count, ancestor=HUMHBB[:length]), recipe=recipe)


def _branched():
    with mock.patch.multiple("cdnazip.engines.walks.branches", _FEWEST_TRUNK_STEPS=0):
        return collection(drafts(900, ancestor=HUMHBB[:2500]), seekable=True)


def _with_reference():
    files = [draft(each, 1) for each in family(12)[1:]]
    return collection([*files, samples.embl(LAMBDA[500:2500])], reference=cdnazip.load_reference(REFERENCE))


def _vast_reference():
    """A sea of A that takes no memory, with an island at each end. Its digest is not worth computing."""
    text, count = PackedText(), (1 << 32) + 100_000
    text.reserve(count)
    for place, letters in ((MARGIN + 500, HUMHBB[:9000]), (count - 30_000, LAMBDA[:20_000])):
        text.write(place, read(letters).bases)
    text.end += count
    return Reference(ReferenceKey("vast", count, bytes(8)), text, (), frozenset())


def _far_apart():
    files = drafts(8, ancestor=LAMBDA[:12_000] + HUMHBB[:9000] + LAMBDA[12_000:21_000])
    return collection(files, reference=_vast_reference())


CASES = {
    **{
        level: partial(_many, 40, 20_000, recipe)
        for recipe, level in enumerate(("fast", "default", "best"), 1)
    },
    "tracks": _every_track,
    "appended": _grown,
    "seekable": partial(_grown, seekable=True),
    "masked": _masked,
    "stated-lengths": _stated_lengths,
    "leaps": _leaps,
    "one-file": _one_file,
    "reference": _with_reference,
}
# Past the pool of experts, with branches; places past 2**32; and a member that spans two blocks.
LONG_CASES = {
    "long-pool": partial(_many, 700, 12_000, 2),
    "long-branches": _branched,
    "long-reference": _far_apart,
    "long-member": lambda: collection([fasta(b"".join(family(4, HUMHBB)) * 115), fasta(LAMBDA[:900])]),
}


def contents_of(archive):
    is_vast = b"vast" in archive[:40]
    return Contents(io.BytesIO(archive), _vast_reference() if is_vast else cdnazip.load_reference(REFERENCE))


def _digest_of(archive):
    contents, digest = contents_of(archive), hashlib.sha256()
    for piece, content in decode_pieces(contents, 1, ignore):
        digest.update(content)
        digest.update(repr(piece.extents and list(map(tuple, piece.extents.stretches()))).encode())
    digest.update(repr(list(map(tuple, contents.members.values()))).encode())
    return digest.hexdigest()


PINNED = Pinned(FOLDER, CASES | LONG_CASES, _digest_of)

if __name__ == "__main__":
    PINNED.main()
