"""Generates seeded values for a schema, and checks conversions both ways with `jsonschema`.

Nothing here uses toolwire's own reading of a schema. Candidates are generated loosely, and only
those that the independent validator accepts are used.
"""

import json
import random
import re
from functools import cache
from urllib.parse import unquote

import jsonschema
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

_KINDS = ["string", "number", "integer", "boolean", "null", "array", "object"]
_WORDS = ["", "null", "{}", "é/~", "longer text"]
# Keys that the encodings themselves use. As text on the wire they could repeat a declared name.
_KEYS = [*_WORDS, "key", "value", "additional_properties", "explicit_null"]


def is_valid(schema):
    draft4 = re.search(r'"exclusiveM\w+": (true|false)', json.dumps(schema))
    default = jsonschema.Draft4Validator if draft4 else jsonschema.Draft202012Validator
    kind = default if draft4 else jsonschema.validators.validator_for(schema, default)
    return kind(schema).is_valid


@cache
def _matches(pattern):
    found = []

    @settings(max_examples=6, phases=[Phase.generate], derandomize=True, database=None)
    @given(st.from_regex(pattern, alphabet=st.characters(min_codepoint=32, max_codepoint=126)))
    def collect(text):
        found.append(text)

    collect()
    return found


class Instances:
    """Generates values with a schema's declared keys, and others only where it expects them."""

    def __init__(self, schema, *, wire=False):
        self.root = schema
        self.random = random.Random(0)
        self._wire = wire

    def valid(self, count):
        accepts = is_valid(self.root)
        candidates = (self.draw([self.root], 0) for _ in range(count * 30))
        return [value for value, _ in zip(filter(accepts, candidates), range(count), strict=False)]

    def draw(self, schemas, depth):
        nodes = [node for schema in schemas for node in self._choose(schema, depth, 0)]
        said = {key: value for node in nodes for key, value in node.items()}
        if "const" in said:
            return said["const"]
        if said.get("enum"):
            return self.random.choice(said["enum"])
        kind = said.get("type")
        if kind is None and (depth == 0 or said.keys() & {"properties", "required"}):
            kind = "object"
        if not isinstance(kind, str):
            kind = self.random.choice(kind or (_KINDS if depth < 4 else _KINDS[:5]))
        if kind == "object":
            return self._object(nodes, depth)
        if kind == "array":
            return self._array(nodes, said, depth)
        if kind == "string":
            return self._string(said)
        if kind in ("integer", "number"):
            return self._number(said, kind)
        return self.random.random() < 0.5 if kind == "boolean" else None

    def _choose(self, node, depth, hops):
        if not isinstance(node, dict) or hops > 20:
            return []
        parts = list(node.get("allOf", ()))
        parts += [self.random.choice(node[word]) for word in ("anyOf", "oneOf") if word in node]
        if "if" in node:
            parts += self.random.choice([[node["if"], node.get("then")], [node.get("else")]])
        if "$ref" in node:
            target = self.root
            for step in unquote(node["$ref"]).split("/")[1:]:
                step = step.replace("~1", "/").replace("~0", "~")
                target = target[int(step) if isinstance(target, list) else step]
            parts.append(target)
        return [node, *[found for part in parts for found in self._choose(part, depth, hops + 1)]]

    def _object(self, nodes, depth):
        if depth > 25:
            return {}
        required = [name for node in nodes for name in node.get("required", ())]
        declared = [name for node in nodes for name in node.get("properties", ())]
        chance = self.random.choice([0.1, 0.5, 1]) if depth < 6 else 0
        names = required + [name for name in declared if self.random.random() < chance]
        silent = not declared and (depth or not any("properties" in node for node in nodes))
        silent = silent and not any("patternProperties" in node for node in nodes)
        openness = [n["additionalProperties"] for n in nodes if "additionalProperties" in n]
        if (openness or silent) and all(each is not False for each in openness) and depth < 6:
            names += self.random.sample(_WORDS if self._wire else _KEYS, self.random.randrange(3))
        for node in nodes:
            for pattern in node.get("patternProperties", ()):
                names += self.random.sample(_matches(pattern), self.random.randrange(2))
        return {name: self._member(name, nodes, depth) for name in dict.fromkeys(names)}

    def _member(self, name, nodes, depth):
        schemas = []
        for node in nodes:
            found = [s for p, s in node.get("patternProperties", {}).items() if re.search(p, name)]
            found += [node["properties"][name]] if name in node.get("properties", ()) else []
            schemas += found or [node.get("additionalProperties")]
        return self.draw(schemas, depth + 1)

    def _array(self, nodes, said, depth):
        listed = isinstance(said.get("items"), list)
        positions = said["items"] if listed else said.get("prefixItems", [])
        rest = [node.get("additionalItems" if listed else "items") for node in nodes]
        least = said.get("minItems", 0)
        most = min(said.get("maxItems", 99), max(least, len(positions)) + (2 if depth < 7 else 0))
        most = min(most, len(positions)) if False in rest else most
        return [
            self.draw([positions[index]] if index < len(positions) else rest, depth + 1)
            for index in range(self.random.randint(least, max(least, most)))
        ]

    def _string(self, said):
        if "pattern" in said:
            return self.random.choice(_matches(said["pattern"]))
        if "written as JSON" in said.get("description", ""):
            kind = {"type": "object"} if "An object, written" in said["description"] else {}
            return json.dumps(self.draw([kind], 2))
        return self.random.choice(_WORDS).ljust(said.get("minLength", 0), "x")

    def _number(self, said, kind):
        words = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
        anchors = [said[word] for word in words if word in said] or [0, 7]
        steps = [-1, 0, 1] + [0.5] * (kind == "number")
        near = [said.get("multipleOf", 1) * (anchor + step) for anchor in anchors for step in steps]
        inside = [n for n in near if said.get("minimum", n) <= n <= said.get("maximum", n)]
        return self.random.choice(inside or near)


def _canonical(value):
    return json.dumps(value, sort_keys=True)


def express_and_restore(schema, conversion, count=20):
    """Check that original values survive `express` then `restore`. Returns how many did."""
    accepted = is_valid(conversion.schema)
    values = Instances(schema).valid(count)
    for value in values:
        before = _canonical(value)
        written = conversion.express(value)
        assert accepted(written), (value, written)
        sent = _canonical(written)
        assert _canonical(conversion.restore(written)) == before, written
        assert (_canonical(value), _canonical(written)) == (before, sent), "an input was mutated"
    return len(values)


def restore_all(schema, conversion, count=20):
    """Check that strict values restore to valid original ones. Returns how many were tried.

    Only a constraint that the conversion reports as moved, or `oneOf`'s exclusion, may be broken.
    """
    said = " ".join(change.message for change in conversion.changes)
    moved = set(re.findall(r"moved (\w+) to the description", said))
    accepted = is_valid(_relaxed(schema, moved))
    values = Instances(conversion.schema, wire=True).valid(count)
    for written in values:
        assert accepted(conversion.restore(written)), written
    return len(values)


def _relaxed(node, moved, names=False):
    if isinstance(node, list):
        return [_relaxed(item, moved) for item in node]
    if not isinstance(node, dict):
        return node
    if node.get("exclusiveMinimum") is True and "exclusiveMinimum" in moved:
        node = {key: value for key, value in node.items() if key != "minimum"}
    if node.get("items") is False and "maxItems" in moved:
        node = {key: value for key, value in node.items() if key != "items"}
    relaxed = {}
    for key, value in node.items():
        if names:
            relaxed[key] = _relaxed(value, moved)
        elif key in ("enum", "const", "default") and key not in moved:
            relaxed[key] = value
        elif key == "oneOf" and key not in moved:
            relaxed["anyOf"] = _relaxed(value, moved)
        elif key not in moved and not (key == "dependencies" and "dependentRequired" in moved):
            relaxed[key] = _relaxed(value, moved, key in ("properties", "$defs", "definitions"))
    return relaxed
