"""Families of related genomes, and version 2 archives of them. They depend on the corpus and SHAKE alone."""

import io
from itertools import pairwise

from cdnazip.archive.contents import Contents
from cdnazip.archive.linked.members import Member
from cdnazip.archive.linked.tracks import HEAD_BYTES, choose_track
from cdnazip.archive.linked.writer import LinkedWriter
from cdnazip.archive.reader import decode_pieces
from cdnazip.errors import ArchiveError
from tests.archive import samples

_COMPLEMENT = bytes.maketrans(b"ACGTacgt", b"TGCAtgca")


def family(count, ancestor=samples.LAMBDA[:20_000]):
    """Each is an earlier one with a few substitutions and a deletion; some gain new bases too."""
    genomes = [ancestor]
    for number in range(1, count):
        parent, cut = samples.numbers(2, 1 << 30, f"parent{number}")
        genome = samples.replaced(genomes[parent % number], 6, b"ACGT", f"changes{number}")
        cut %= len(genome)
        island = samples.drawn_from(b"ACGT", 300 * (number % 7 == 0), f"island{number}")
        genomes.append(genome[:cut] + island + genome[cut + 3 :])
    return genomes


def draft(genome, seed):
    """In contigs on either strand, the longest first, one with a gap."""
    cuts = sorted({0, len(genome), *samples.numbers(3, len(genome), f"cuts{seed}")})
    contigs = sorted((genome[a:b] for a, b in pairwise(cuts)), key=len, reverse=True)
    contigs[1::2] = [each.translate(_COMPLEMENT)[::-1] for each in contigs[1::2]]
    contigs[0] = contigs[0][:500] + b"N" * 40 + contigs[0][530:]
    return b"".join(samples.fasta(each, b"s%d.%d" % (seed, n)) for n, each in enumerate(contigs))


def drafts(count, **options):
    return [draft(genome, number) for number, genome in enumerate(family(count, **options))]


def masked_drafts(count):
    """They inherit the ancestor's lower case, but for the bases that change."""
    stretches = pairwise(sorted({0, 20_000, *samples.numbers(150, 20_000, "masks")}))
    parts = [samples.LAMBDA[start:stop] for start, stop in stretches]
    parts[1::2] = map(bytes.lower, parts[1::2])
    masked = b"".join(parts)
    return drafts(count, ancestor=masked)


def collection(files, onto=b"", recipe=1, reference=None, **options):
    """`files` are in the order of their tracks. With `onto`, they are added to that archive."""
    sink, past = io.BytesIO(), None
    if onto:
        contents = Contents(io.BytesIO(onto), reference)
        list(contents)
        past = contents.past
        sink.write(onto[: past.size])
    writer = LinkedWriter(sink, recipe, reference, is_collection=True, past=past, **options)
    first = past.member_count if past else 0
    writer.list_members([Member(f"{first + n:03}.fa", 0o100644, 10**18 + n) for n in range(len(files))])
    for content in files:
        writer.begin(choose_track(content[:HEAD_BYTES]))
        writer.add(io.BytesIO(content))
        writer.end()
    writer.finish()
    return sink.getvalue()


def salvaged(archive, reference=None):
    """The members that come out whole, by number; all that are listed; and the errors."""
    contents, parts, whole, errors = Contents(io.BytesIO(archive), reference, salvage=True), {}, {}, []
    for piece, content in decode_pieces(contents, 1, lambda amount: None):
        if isinstance(content, ArchiveError):
            errors.append(content)
            continue
        for member, offset, size, is_last in piece.extents.stretches():
            if len(parts.setdefault(member, b"")) == offset:
                parts[member] += content[:size]
                whole |= {member: parts[member]} if is_last else {}
            content = content[size:]
    return whole, contents.members, contents.damage + errors
