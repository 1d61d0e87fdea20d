"""Mutates lines of JSON. A line may begin with a name and a tab, which are left alone."""

import json
import random

import atheris

JUNK = [None, True, -1, 0, 1, 2**70, 0.5, "", "x", "\ud83d", "\ude00", [], [None], [{}], {}]


def mutate(data, max_size, seed):
    """Mostly changes the JSON's structure, since changed bytes seldom parse."""
    rng, lines = random.Random(seed), data.split(b"\n")
    place, other = rng.randrange(len(lines)), rng.choice(lines)
    name, tab, payload = lines[place].rpartition(b"\t")
    try:
        document, donor = json.loads(payload), json.loads(other.rpartition(b"\t")[2])
        spots, gifts = list(children(document)), list(children(donor))
        (node, key), (source, gift) = rng.choice(spots), rng.choice(gifts)
    except (ValueError, IndexError, RecursionError):
        return atheris.Mutate(data, max_size)
    match rng.randrange(8):
        case 0:
            return atheris.Mutate(data, max_size)
        case 1:
            return b"\n".join([*lines[:place], other, *lines[place:]])[:max_size]
        case 2:
            return b"\n".join(lines[:place] + lines[place + 1 :])
        case 3:
            del node[key]
        case 4 if isinstance(node, dict) and isinstance(gift, str):
            node[gift] = source[gift]
        case 5:
            node[key] = source[gift]
        case _:
            node[key] = rng.choice(JUNK)
    lines[place] = name + tab + json.dumps(document).encode()
    return b"\n".join(lines)[:max_size]


def children(node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from children(node[key])
