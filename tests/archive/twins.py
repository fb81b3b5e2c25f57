"""Slow, obvious decoders of the side streams, written from docs/format.md."""

import io

import numpy as np

from cdnazip.engines.coder import code_bases, decoder


def number(file):
    value = shift = 0
    while True:
        (byte,) = file.read(1)
        value, shift = value + ((byte & 127) << shift), shift + 7
        if byte < 128:
            return value


def all_numbers(data):
    file, values = io.BytesIO(data), []
    while file.tell() < len(data):
        values.append(number(file))
    return values


def letters_of(bases, spelling, run_places, run_lengths, run_letters):
    spelled, at, state = [b"ACGT"[base] for base in bases], 0, 0
    for event in all_numbers(spelling):
        at, state = at + event // 4, state ^ event % 4
        alphabet = [b"ACGT", b"acgt", b"ACGU", b"acgu"][state]
        spelled[at:] = [alphabet[base] for base in bases[at:]]
    letters, at = [], 0
    for distance, event, letter in zip(
        all_numbers(run_places), all_numbers(run_lengths), run_letters, strict=True
    ):
        letters += spelled[at : at + distance] + [letter] * (event // 2)
        at += distance + event // 2 * (event % 2)
    return bytes(letters + spelled[at:])


def content_of(layout, letters, text, qualities):
    letters, text, qualities = io.BytesIO(letters), io.BytesIO(text), io.BytesIO(qualities)
    content, counter, last_run, line = bytearray(), 0, 0, b""

    def run(program):
        nonlocal counter, last_run, line
        file = io.BytesIO(program)
        while operation := file.read(1):
            if operation == b"\xf0":
                line = text.readline()[:-1]
                content.extend(line)
            elif operation == b"\xf1":
                content.extend(line[1:])
            elif operation == b"\xf2":
                last_run = number(file)
                counter += last_run
                content.extend(letters.read(last_run))
            elif operation == b"\xf3":
                content.extend(qualities.read(number(file) or last_run))
            elif operation == b"\xf4":
                counter = number(file) or counter
                content.extend(b"%d" % counter)
            elif operation == b"\xf5":
                here, length = file.tell() - 1, number(file)
                for _ in range(number(file)):
                    run(program[here - length : here])
            else:
                content.extend(operation)

    run(layout)
    return bytes(content)


def text_of_columns(form):
    file = io.BytesIO(form)
    template_size = number(file)
    entries = [number(file) for _ in range(number(file))]
    template, columns = file.read(template_size), []
    for entry in entries:
        planes = [file.read(entry // 2) for _ in range(4)]
        values, total = [int.from_bytes(bytes(each), "little") for each in zip(*planes, strict=True)], 0
        for index, step in enumerate(values if entry % 2 else []):
            total = values[index] = total + (-(step + 1) // 2 if step % 2 else step // 2)
        columns.append(values)
    text, column = b"", 0
    for byte in template:
        if byte == ord("1"):
            text, column = text + b"%d" % columns[column].pop(0), min(column + 1, 31)
        else:
            text, column = text + bytes([byte]), 0 if byte == 10 else column
    return text


def qualities_of(stored, lengths):
    file, tree, nodes = io.BytesIO(stored), [], 1
    while len(tree) < nodes:
        mask, node = file.read(1)[0], []
        for branch in range(4):
            node.append(nodes if mask >> branch & 1 else file.read(1))
            nodes += mask >> branch & 1
        tree.append(node)
    alphabet = sorted({child for node in tree for child in node if isinstance(child, bytes)})
    places = [at if at < 8 else min(7 + at // 8, 63) for length in lengths for at in range(length)]
    size, coder, counts = len(places), decoder(file.read()), {}
    lanes = [
        {"at": lane * size // 16, "end": (lane + 1) * size // 16, "node": 0, "past": (0, 0, 0), "mean": 0}
        for lane in range(16)
    ]

    def total(values):
        return (values[0] + values[2]) + (values[1] + values[3])

    def estimate(context, prior):
        values = counts.setdefault(context, np.zeros(4, np.float32)) + np.float32(prior)
        return values * (np.float32(1) / total(values))

    result = bytearray(size)
    while active := {index: lane for index, lane in enumerate(lanes) if lane["at"] < lane["end"]}:
        cuts, choices, contexts = np.full((5, 16), 2**24, np.uint32), np.zeros(16, np.uint8), {}
        cuts[0] = 0
        for index, lane in active.items():
            (last, second, third), node, mean = lane["past"], lane["node"], lane["mean"] // 128
            coarse, history, place = contexts[index] = (
                ("coarse", node, last),
                ("history", node, last, max(second, third) // 8, mean),
                ("place", node, places[lane["at"]], last // 8, mean),
            )
            prior = estimate(coarse, 0.5) * np.float32(16)
            joint = np.sqrt(estimate(history, prior) * estimate(place, prior))
            shares = (joint * (np.float32(2**24 - 4) / total(joint))).astype(np.uint32)
            cuts[1:4, index] = np.minimum(np.cumsum(shares[:3]), 2**24)
        code_bases(coder, cuts, choices, 16)
        for index, lane in active.items():
            for context in contexts[index]:
                counts[context][choices[index]] += 1
            child = lane["node"] = tree[lane["node"]][choices[index]]
            if isinstance(child, bytes):
                grade = alphabet.index(child) * 64 // len(alphabet)
                result[lane["at"]] = child[0]
                lane.update(at=lane["at"] + 1, node=0, past=(grade, *lane["past"][:2]))
                lane["mean"] += 2 * grade - lane["mean"] // 8
    return bytes(result)
