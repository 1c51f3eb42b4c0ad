"""Decodes pprof, for the tests that must see its exact numbers. It asserts what pprof requires."""

import gzip
from collections import namedtuple

from raw_reader import Bytes, Message

Sample = namedtuple("Sample", "names values labels")


def _numbers(fields):
    """Of a repeated int64, packed or not."""
    numbers = []
    for item in fields:
        packed = Bytes(item if isinstance(item, bytes) else b"")
        numbers += [] if isinstance(item, bytes) else [item]
        while packed:
            numbers.append(packed.varint())
    return [number - (number >> 63 << 64) for number in numbers]


def _by_id(fields):
    table = {message[1]: message for message in map(Message, fields)}
    assert len(table) == len(fields) and 0 not in table
    return table


class Pprof:
    """A sample's names go from the root to the leaf, and its values are by their type's name."""

    def __init__(self, compressed):
        data = gzip.decompress(compressed)
        profile = Message(data)
        self.size = len(data)
        self.strings = text = [string.decode() for string in profile.repeated[6]]
        assert text[0] == ""
        types = [text[Message(entry)[1]] for entry in profile.repeated[1]]
        self.default_type = text[profile[14]]
        self.period_type = text[Message(profile[11])[1]]
        self.time_ns, self.period = profile[9], profile[12]
        functions = _by_id(profile.repeated[5])
        names = {
            number: [text[functions[Message(line)[1]][2]] for line in location.repeated[4]]
            for number, location in _by_id(profile.repeated[4]).items()
        }
        self.samples = [
            Sample(
                [name for at in _numbers(sample.repeated[1]) for name in names[at]][::-1],
                dict(zip(types, _numbers(sample.repeated[2]), strict=True)),
                {text[label[1]]: text[label[2]] for label in map(Message, sample.repeated[3])},
            )
            for sample in map(Message, profile.repeated[2])
        ]

    def total(self, kind):
        return sum(sample.values[kind] for sample in self.samples)
