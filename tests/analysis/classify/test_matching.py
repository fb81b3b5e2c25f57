"""What the alignments find, and what they count as evidence."""

import numpy as np
import pytest
from Bio.Seq import translate

from bench.simulation import draw_long_reads, draw_reads
from cdnazip import Classifier
from cdnazip.analysis.classify.letters import queries_of_text
from cdnazip.analysis.classify.matching import (
    alignment,
    anchors,
    events,
    index,
    likelihood,
    matcher,
    piece,
    shortlist,
)
from cdnazip.sequence.alphabet import DNA, pack, reverse_complement
from cdnazip.sequence.records import concatenate


def index_of(*classes):
    return index.index_classes(
        np.concatenate([pack(each) for each in classes]), np.array(list(map(len, classes)))
    )


def match(built, *queries):
    return matcher.match(built, queries_of_text(concatenate(queries)))


def fastq(bases, qualities):
    return f"@read\n{DNA.spell(bases)}\n+\n{''.join(chr(33 + each) for each in qualities)}\n"


@pytest.mark.parametrize("plan", index._PLANS)
def test_every_plan_finds_both_strands_at_both_ends_of_every_class(random, monkeypatch, plan):
    assert plan[2] == plan[2][::-1]
    monkeypatch.setattr(index, "_PLANS", [plan])
    monkeypatch.setattr(index, "_RUN", 1000)
    classes = [random.integers(4, size=size, dtype=np.uint8) for size in (301, 300_002, 77)]
    ends = [end for bases in classes for end in (bases[:60], bases[-60:])]
    found = match(built := index_of(*classes), *ends, *map(reverse_complement, ends))
    assert found.classes.tolist() == [0, 0, 1, 1, 2, 2] * 2 and (found.pairs[:, matcher.ALIGNED] == 60).all()
    numbers = built.entries[: -index.SPARE_ENTRIES] >> built.tag_bits
    assert np.array_equal(np.sort(numbers), np.arange(len(numbers)))


def best_score(ours, theirs):
    """The slow twin of the band: all of `ours` against any part of `theirs`."""
    row = np.zeros(len(theirs) + 1, int)
    gaps = alignment._GAP * np.arange(len(row))
    for base in ours:
        along = row[:-1] + np.where(theirs == base, alignment._MATCH, alignment._MISMATCH)
        row = np.maximum(row + alignment._GAP, np.append(-9999, along))
        row = np.maximum.accumulate(row - gaps) + gaps
    return row.max()


def test_alignments_are_nearly_the_best(random):
    text = random.integers(4, size=700, dtype=np.uint8)
    built, part, found, aligned = (
        index_of(text),
        piece.new_piece(),
        anchors.new_anchors(1),
        alignment.new_alignment(),
    )
    for read in draw_long_reads(text, 10, random, 0.08, 500)[1::2]:
        piece.fill_piece(part, queries_of_text(concatenate([read])).letters, False, 0, len(read))
        anchors.find_anchors(found, built, part, len(read))
        assert alignment.align(aligned, found, built, part, len(read), 0) == 1
        flags, fates = aligned.fates[: len(read)], aligned.fates[: len(read)] & alignment.FATE_BITS
        gaps = np.sum(fates >= alignment.INSERTED) + np.bitwise_count(flags >> 4).sum()
        changed = np.sum((fates >= alignment.SUBSTITUTED) & (fates < alignment.INSERTED))
        assert fates.all()
        assert 2 * np.sum(fates == 1) - 3 * changed - 5 * gaps == pytest.approx(
            best_score(read, text), abs=12
        )


def test_the_effects_on_codons_follow_the_genetic_code():
    for strand, word, position, change in np.ndindex(events.CODON_EFFECTS.shape):
        codons = np.tile(np.array([word & 3, word >> 2 & 3, word >> 4], np.uint8), (2, 1))
        codons[1, position] ^= change + 1
        one, other = (translate(DNA.spell(reverse_complement(each) if strand else each)) for each in codons)
        is_silent = events.CODON_EFFECTS[strand, word, position, change] == events.SILENT
        assert is_silent == (one == other != "*")


@pytest.mark.parametrize("stated", [0, 0.13])
def test_a_base_s_events_are_probabilities(stated):
    chances, substitutions = events.event_chances(stated)
    # In even composition, and averaged over codons. A run of substitutions ends with a match.
    own = substitutions[np.arange(3), events.CODON_EFFECTS, 2].sum(axis=3).mean(axis=(0, 1, 2))
    gaps = 8 * chances[events.INSERTION] / (1 - events._GAP_GOES_ON)
    summed = chances[events.MATCH] * (1 + own[0] / (1 - own[1] - gaps)) + gaps
    assert summed == pytest.approx(1, abs=1e-6)
    assert likelihood._KINSHIPS.sum(axis=1) == pytest.approx(1, abs=0.01)


def test_the_likelihood_agrees_with_its_twin(random):
    text = random.choice(4, 2000, p=[0.2, 0.3, 0.3, 0.2]).astype(np.uint8)
    text[500], text[649] = 0, 0  # so that this strand is the one matched
    query, changes = text[500:650].copy(), {30: 2, 61: 1, 62: 2, 90: 2, 120: 3}
    query[list(changes)] ^= np.array(list(changes.values()), np.uint8)
    found = match(built := index_of(text), query)
    others, substitutions = events.event_chances(0)
    frames, is_strong = [], np.isin(query, [1, 2])
    for strand, frame in np.ndindex(2, 3):
        frames.append(others[events.MATCH] ** 145)
        for at, change in changes.items():
            position = (at - frame) % 3
            effect = events.CODON_EFFECTS[
                strand, query[at - position :][:3] @ [1, 4, 16], position, change - 1
            ]
            commonness = np.abs(events.COMMONNESS - np.mean(is_strong == is_strong[at])).argmin()
            frames[-1] *= substitutions[change - 1, effect, commonness, int(at - 1 in changes)]
    each = (
        likelihood._KINSHIPS[:, :-1]
        @ np.concatenate(np.mean(frames, axis=0))
        @ np.exp2(likelihood._NOISE_LOGS[2])
        * 2 ** (found.bits[0] - built.place_bits)
    )
    expected = np.log2(
        ((each + likelihood._KINSHIPS[:, -1]) * likelihood._KINSHIP_PRIORS).reshape(2, 2).sum(axis=1)
    )
    assert found.pairs[0, :2] == pytest.approx(expected, abs=0.01)


def test_noise_is_forgiven_and_a_relative_s_divergence_is_not(classifier, genomes, random):
    source = genomes["phage"][20_000:20_150]
    noisy, diverged = source.copy(), source.copy()
    noisy[np.arange(24) * 5 + 30] ^= random.integers(1, 4, 24, np.uint8)
    diverged[random.choice(np.arange(30, 150, 3), 24, replace=False)] ^= random.integers(1, 4, 24, np.uint8)
    calls = list(classifier.classify([noisy, diverged]))
    assert [call.label for call in calls] == ["phage", "unclassified"]
    assert calls[1].runner_up == "phage" and calls[1].matched > 0.9


def test_long_reads_with_indels_are_sure_on_either_strand(classifier, genomes, random):
    reads = draw_long_reads(genomes["phage"], 6, random, length=12_000)
    calls = list(classifier.classify(reads))
    assert all(call.label == "phage" and call.posterior > 0.9999 and call.matched > 0.98 for call in calls)
    assert list(classifier.classify(map(reverse_complement, reads[::-1])))[::-1] == calls


def test_one_base_tells_strains_apart_if_its_quality_is_good(genomes):
    one, other = genomes["phage"][:5000], genomes["phage"][:5000].copy()
    other[1075] ^= 1
    classifier, qualities = Classifier().fit({"one": one, "other": other}), np.tile([38, 40], 75)
    assert classifier.predict([one[1000:1150], other[1000:1150], one[2000:2150]]).tolist() == [
        "one",
        "other",
        "ambiguous",
    ]
    assert classifier.predict(fastq(one[1000:1150], qualities)).tolist() == ["one"]
    qualities[75] = 3
    assert classifier.predict(fastq(one[1000:1150], qualities)).tolist() == ["ambiguous"]
    assert classifier.predict(fastq(one[1000:1150], [0] * 150)).tolist() == ["one"]  # placeholders


def test_an_unknown_letter_keeps_its_place_and_costs_nothing(classifier, genomes):
    text = DNA.spell(genomes["phage"][3000:3150])
    plain, masked = classifier.classify([text, text[:70] + "NNNNN" + text[75:]])
    assert (masked.label, masked.bases, masked.matched, masked.end) == ("phage", 145, 1, 150)
    assert masked.bits_per_base * 145 == pytest.approx(plain.bits_per_base * 150, abs=1)


def test_a_small_part_does_not_decide_the_whole(classifier, genomes, random):
    contig = random.integers(4, size=20_000, dtype=np.uint8)
    contig[7000:9000] = genomes["phage"][:2000]
    (whole,) = classifier.classify(contig)
    assert (whole.label, whole.runner_up) == ("unclassified", "phage")
    assert whole.matched == pytest.approx(0.1, abs=0.005)
    named = [
        (call.start, call.end) for call in classifier.classify(contig, window=1000) if call.label == "phage"
    ]
    assert named == [(7000, 8000), (8000, 9000)]


def test_a_repeat_that_a_class_holds_is_no_evidence(genomes):
    repeats = ["CA" * 200, "A" * 400, "TTAGGG" * 70]
    classifier = Classifier().fit({"host": [genomes["human"], *repeats]})
    assert set(classifier.predict([each[:150] for each in repeats])) == {"unclassified"}


def test_a_repeat_of_a_long_unit_is_evidence(genomes):
    repeat = np.tile(genomes["phage"][1000:1028], 20)
    assert Classifier().fit({"host": [genomes["human"], repeat]}).predict(repeat[:150]).tolist() == ["host"]


def test_every_class_keeps_its_say_among_many_copies(genomes, random):
    gene = genomes["phage"][:300]
    classifier = Classifier().fit({"many": np.tile(gene, 500), "one": gene, "other": genomes["human"][:300]})
    assert set(classifier.predict(draw_reads(gene, 20, random, 0))) == {"ambiguous"}


def test_more_pairs_than_there_was_room_for(genomes, random):
    gene = genomes["phage"][:300]
    found = match(index_of(*[gene] * 40), *draw_reads(gene, 30, random, 0))
    assert (np.diff(found.offsets) == 40).all() and len(set(found.classes[-40:])) == 40


@pytest.mark.parametrize(
    "tail",
    [
        "AGATCGGAAGAGCACACGTCTGAACTCCAGTCACATCACGATCTCGTATGCCGTCTTCTGCTTG" + "G" * 200,
        "CTGTCTCTTATACACATCTCCGAGCCCACGAGACTAAGGCGAATCTCGTATGCCGTCTTCTGCTTG" + "A" * 200,
        "GGGGGGGGGGGGGGGGGGGGGGGGGGGGGGGGGGGGGGGGT" * 6,
        "N" * 250,
    ],
    ids=["TruSeq", "Nextera", "dark cycles", "N"],
)
def test_what_follows_a_short_insert_counts_for_nothing(genomes, tail):
    """Though another class holds it, as many a draft holds an adapter."""
    classifier = Classifier().fit({"host": genomes["human"], "draft": [genomes["phage"], tail[:90] + "C"]})
    reads = [DNA.spell(genomes["human"][20_000 + 99 * n :][:n]) + tail for n in range(30, 46)] + [tail]
    calls = list(classifier.classify(reads))
    assert [call.label for call in calls] == ["host"] * 16 + ["unclassified"]
    assert calls[0].bases == 30 + len(tail.strip("N"))
    other_strands = [read[::-1].translate(str.maketrans("ACGT", "TGCA")) for read in reads]
    assert [call[:3] for call in classifier.classify(other_strands[:-1])] == [call[:3] for call in calls[:-1]]


def test_a_simple_repeat_that_matches_elsewhere_costs_a_read_nothing(genomes):
    human, repeat = DNA.spell(genomes["human"]), "CA" * 20
    classifier = Classifier().fit({"host": human[:9000] + repeat + human[9000:]})
    assert (
        classifier.predict([human[at : at + 70] + 2 * repeat for at in (900, 3000)]).tolist() == ["host"] * 2
    )


def test_old_qualities_are_told_from_very_good_ones(classifier, genomes, random):
    read = genomes["phage"][3000:3150].copy()
    read[50:] ^= random.integers(4, size=100, dtype=np.uint8) * (random.random(100) < 0.45)
    qualities = np.repeat([38, 2], [50, 100])
    new, old, hifi = (next(classifier.classify(fastq(read, qualities + shift))) for shift in (0, 31, 50))
    assert new == old and new.label == "phage" and hifi.bits_per_base > new.bits_per_base + 0.1


def test_a_gene_that_distant_classes_share_counts_against_a_short_read_too():
    def gain_of_a_relative(aligned):
        pairs = np.array([[aligned * share, 0, aligned, 1] for share in (1.5, *[0.5] * 9)])
        matcher._compare_classes(pairs, 0, 1.9, True)
        return pairs[0, matcher.AS_RELATIVE]

    assert gain_of_a_relative(36) == gain_of_a_relative(150) == pytest.approx(3)


@pytest.mark.parametrize("length", [250, 900])
def test_far_classes_among_very_many_are_passed_over_and_no_call_changes(genomes, random, length):
    gene = genomes["phage"][:1000]
    variants = [gene ^ (random.random(len(gene)) < 0.07).astype(np.uint8) for _ in range(150)]
    variants[1] = variants[0]
    reads = [np.delete(each[50:][:length], [60, 170]) for each in variants[:20]]
    found = match(index_of(*variants), *reads)
    assert np.diff(found.offsets).min() >= shortlist._ALWAYS and np.diff(found.offsets).mean() < 120
    calls = Classifier().fit({f"v{number}": each for number, each in enumerate(variants)}).predict(reads)
    assert calls.tolist() == ["ambiguous"] * 2 + [f"v{number}" for number in range(2, 20)]
