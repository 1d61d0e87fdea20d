"""Convert JSON Schemas into shapes, the small set of types in `shapes.py`.

JSON Schema has many ways to write one type. The goal is a single form for each, so that emitting
and comparing need not know JSON Schema. For each schema:

1. Turn any way of allowing null into a union with `NULL` (`_shape`).
2. Keep a plain `$ref` as a reference, and queue its target (`_not_null`).
3. Otherwise flatten `$ref` and `allOf` into a list of parts that must all hold (`_flatten`).
4. Turn `oneOf` or `anyOf` into a union, merging shared properties into each variant (`_one_of`).
5. Turn the rest into an enum, scalar, array, map or model (`_all_of`). An inline object's model is
   named after its location.

`finish` then works through the queue and marks the unions' tags. What cannot be expressed becomes
`ANY`, with a note.
"""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

from toolwire_codegen.config import Options
from toolwire_codegen.modelling.naming.classes import ClassNamer
from toolwire_codegen.modelling.schemas import keywords
from toolwire_codegen.modelling.schemas.keywords import Site
from toolwire_codegen.modelling.schemas.shapes import (
    ANY,
    BINARY,
    FORMATS,
    NULL,
    Alias,
    Array,
    Definitions,
    Enum,
    Field,
    Map,
    Model,
    Ref,
    Scalar,
    Shape,
    Union,
    union,
)
from toolwire_codegen.modelling.schemas.tags import Discriminator, settle_tags
from toolwire_codegen.reading.document import Document, Node, Place

# Several unions in one `allOf` multiply. Past this many variants they are ignored, with a note.
MAX_COMBINATIONS = 256
# Limit on the schemas merged into variants per document. Past it, the document is refused.
MAX_MERGES = 50_000

_DECIMAL = re.compile("decimal|money|currency|numeric", re.IGNORECASE)


class Normaliser:
    """Converts schemas to shapes, and collects the models and aliases that they refer to."""

    def __init__(self, document: Document, options: Options, namer: ClassNamer) -> None:
        self.definitions = Definitions()
        self.options = options
        self.has_decimals = False
        self._namer = namer
        self._components = keywords.components(document.root)
        self._component_nodes = {node.place: node for _, node in self._components}
        self._started: set[Place] = set()
        self._models: dict[tuple[Place, ...], Ref] = {}
        self._roots: list[Shape] = []
        self._discriminators: list[Discriminator] = []
        # A queue rather than recursion, since a long chain of references would overflow the stack.
        self._pending: deque[Callable[[], None]] = deque()
        self._merges = 0
        self._children = keywords.children(self._components)
        given = namer.components(key for key, _ in self._components)
        self._names = {node.place: given[key] for key, node in self._components}

    def components(self) -> list[Shape]:
        """Convert every schema in `components/schemas`."""
        return [self._reference(node) for _, node in self._components]

    def shape(self, node: Node, *words: str) -> Shape:
        """Convert a schema outside the components. `words` are used to name its classes."""
        self._roots.append(self._shape(Site(node, words)))
        return self._roots[-1]

    def finish(self) -> Definitions:
        """Convert all the queued schemas, mark the tags, and return the definitions."""
        while self._pending:
            self._pending.popleft()()
        for alias in self.definitions.recursive_aliases(nested=False):  # `A = A | B` means `B`.
            shape = union(self.definitions.members(Ref(alias)))
            self.definitions[alias] = Alias(alias, "", self.definitions[alias].description, shape)
        settle_tags(self.definitions, self._roots, self._discriminators)
        return self.definitions

    def _component_of(self, node: Node) -> Place | None:
        """The location of the component schema that contains `node`, if any."""
        above = (node.place[:length] for length in range(1, len(node.place) + 1))
        return next((place for place in above if place in self._component_nodes), None)

    def _site(self, node: Node) -> Site:
        """Pair the target of a reference with the words that name it."""
        if node.place in self._names:
            return Site(node, (self._names[node.place],))
        if owner := self._component_of(node):
            return Site(node, (self._names[owner], *keywords.name_words(node.place[len(owner) :])))
        return Site(node, (keywords.name_for(node.place),))

    def _reference(self, target: Node) -> Ref:
        if target.place not in self._names:
            site = self._site(target)
            self._names[target.place] = self._namer.name(target.pointer, site.candidates(), ())
        if target.place not in self._started:
            self._started.add(target.place)
            self._pending.append(partial(self._define, self._site(target)))
        return Ref(self._names[target.place])

    def _define(self, site: Site) -> None:
        (name,) = site.words
        shape = self._shape(site, name)
        definition = self.definitions.get(name)
        if isinstance(definition, Model):
            definition.nullable = isinstance(shape, Union) and NULL in shape.members
            definition.description = keywords.description(site.node)
        else:
            node = site.node
            self.definitions[name] = Alias(name, node.pointer, keywords.description(node), shape)

    def _shape(self, site: Site, name: str | None = None) -> Shape:
        """Convert a schema. If it is a single object type, its model is called `name`."""
        node = site.node
        if not isinstance(node.value, dict):
            plain = node.value is None or node.value is True
            return ANY if plain else _any_with_note(node, "typed as Any: not a schema object")
        if keywords.is_null(node) and keywords.affects_type(node):
            return NULL
        shape = self._not_null(site, name)
        return union([shape, NULL]) if keywords.admits_null(node) else shape

    def _not_null(self, site: Site, name: str | None) -> Shape:
        node = site.node
        if "$recursiveRef" in node or "$dynamicRef" in node:
            return self._enclosing(node)
        if not node.text("$ref") and "allOf" not in node:
            return self._all_of([site], site, name)
        parents = [m for m in node.listed("allOf") if keywords.affects_type(m)]
        untyped = [m for m in node.listed("allOf") if not keywords.affects_type(m)]
        adds = keywords.has_structure(node) or keywords.branches(node)
        if len(parents) + bool(node.text("$ref")) == 1 and not adds:
            inline = parents and not parents[0].text("$ref")
            if not keywords.required([node, *untyped] if name or inline else untyped):
                only = self._shape(site.child(parents[0]), name) if parents else None
                shape = only or self._with_subtypes(node.target())
                return union([shape, NULL]) if any(map(keywords.admits_null, untyped)) else shape
        return self._all_of(self._flatten(site), site, name)

    def _with_subtypes(self, target: Node) -> Shape:
        """A reference to `target`, in a union with its subtypes if it has a discriminator."""
        if target.is_missing:
            return ANY
        children = self._children.get(target.place, [])
        members: list[Shape] = [self._reference(child) for child in children]
        if children:
            self._discriminate(target["discriminator"], children, members)
        return union([*members, self._reference(target)])

    def _enclosing(self, node: Node) -> Shape:
        """Resolve `$recursiveRef` or `$dynamicRef` to the component that contains it."""
        if (owner := self._component_of(node)) is None:
            return _any_with_note(node, "typed as Any: a dynamic reference outside a component")
        return self._reference(self._component_nodes[owner])

    def _flatten(self, site: Site, seen: set[Place] | None = None) -> list[Site]:
        """Expand `$ref` and `allOf` into a list of schemas that all apply, most specific last."""
        seen = set() if seen is None else seen
        node = site.node
        if node.place in seen:
            return []
        seen.add(node.place)
        parents = [self._site(node.target())] if node.text("$ref") else []
        parents += [site.child(member) for member in node.listed("allOf")]
        return [*(part for parent in parents for part in self._flatten(parent, seen)), site]

    def _all_of(
        self, parts: list[Site], site: Site, name: str | None, done: frozenset[Place] = frozenset()
    ) -> Shape:
        """The shape that satisfies all `parts`. Unions located in `done` are already expanded."""
        paths = {part.node.place for part in parts}
        choices = []
        for part in parts:
            listed = [] if part.node.place in done else keywords.branches(part.node)
            # A base schema may list its subtypes. Do not expand that list inside one of them.
            chosen = any(b.text("$ref") and b.target().place in paths for b in listed)
            if listed and (not chosen or part is site):
                choices.append((part, len(listed)))
        if len(choices) > 1 and math.prod(count for _, count in choices) > MAX_COMBINATIONS:
            site.node.note("typed as Any, in `extra`: its alternatives combine in too many ways")
        elif choices:
            owner = choices[0][0]
            return self._one_of(owner, parts, site, name, done | {owner.node.place})
        nodes = [part.node for part in parts]
        stated = [own for node in nodes if (own := set(keywords.types(node)) - {"null"})]
        kinds = [k for node in nodes for k in keywords.types(node) if stated and k in stated[-1]]
        if listed_values := next((v for n in reversed(nodes) if (v := keywords.values(n))), None):
            return _enum(listed_values, kinds)
        kinds = list(dict.fromkeys(kinds)) or _implied_types(nodes)
        if not kinds and any(key in node for node in nodes for key in ("not", "if")):
            return _any_with_note(site.node, "typed as Any: only `not` or `if` describes it")
        return union(self._typed(k, parts, site, name if len(kinds) == 1 else None) for k in kinds)

    def _one_of(
        self, owner: Site, parts: list[Site], site: Site, name: str | None, done: frozenset[Place]
    ) -> Shape:
        """The union of `owner`'s variants, each merged with `parts` where it needs them."""
        listed = keywords.branches(owner.node)
        real = [branch for branch in listed if not keywords.is_null(branch)]
        objects = [b for b in real if b.get("properties") or b.get("allOf") or b.text("$ref")]
        shared = {key for part in parts for key, _ in part.node["properties"].items()}
        home = site if shared else owner
        members: list[Shape] = []
        for branch in real:
            several = branch in objects and len(objects) > 1
            child = home.child(branch, *([keywords.variant_word(branch)] if several else []))
            own_name = name if len(real) == 1 else None
            if self._needs_merging(child, owner, parts, shared):
                known = {part.node.place for part in parts}
                merged = [*parts, *self._flatten(child, known)]
                self._merges += len(merged)
                if self._merges > MAX_MERGES:
                    raise branch.error(f"schemas combine past the limit of {MAX_MERGES:,} merges.")
                members.append(self._all_of(merged, child, own_name, done))
            else:
                members.append(self._shape(child, own_name))
        tagged = owner.node["discriminator"].text("propertyName")
        extensible = bool(tagged) or (len(listed) == 1 and "oneOf" in owner.node)
        shape = union(members + [NULL] * (len(listed) - len(real)), extensible=extensible)
        if tagged:
            targets = [branch.target() if branch.text("$ref") else None for branch in real]
            self._discriminate(owner.node["discriminator"], targets, members)
        return shape

    def _needs_merging(self, child: Site, owner: Site, parts: list[Site], shared: set[str]) -> bool:
        """Whether a variant needs the `type` or `properties` declared beside its `oneOf`."""
        own = [part.node for part in self._flatten(child)]
        stated = {kind for node in own for kind in keywords.types(node)}
        if not shared:
            return not stated and not child.node.text("$ref") and bool(keywords.types(owner.node))
        if (stated and "object" not in stated) or any(n.place == owner.node.place for n in own):
            return False
        declared = {key for node in own for key, _ in node["properties"].items()}
        return not child.node.text("$ref") or not shared <= declared

    def _discriminate(
        self, node: Node, targets: Sequence[Node | None], members: list[Shape]
    ) -> None:
        mapping = [(tag, str(target.value)) for tag, target in node["mapping"].items()]
        for target, member in zip(targets, members, strict=True):
            if target is not None:
                key = target.place[-1].rpartition("/")[2]
                tags = tuple(tag for tag, mapped in mapping if mapped.rpartition("/")[2] == key)
                self._discriminators.append(
                    Discriminator(member, node.text("propertyName"), tags, implied=key)
                )

    def _typed(self, kind: str, parts: list[Site], site: Site, name: str | None) -> Shape:
        nodes = [part.node for part in parts]
        if kind == "object":
            return self._object(parts, site, name)
        if kind == "array":
            return self._array(parts)
        if kind == "file" or (kind == "string" and any(map(_is_binary, nodes))):
            return BINARY
        if kind == "string" and self.options.rich_formats:
            stated = next(filter(None, (node.text("format") for node in reversed(nodes))), "")
            return Scalar(stated if stated in FORMATS else kind)
        if kind == "number" and any(_DECIMAL.search(node.text("format")) for node in nodes):
            self.has_decimals = True
        if kind in ("string", "integer", "number", "boolean"):
            return Scalar(kind)
        return _any_with_note(site.node, f"typed as Any: {kind!r} is not a JSON type")

    def _array(self, parts: list[Site]) -> Shape:
        for part in reversed(parts):
            items = part.node["items"]
            listed = part.node.listed("prefixItems") + items.elements()
            listed += [items] if isinstance(items.value, dict) else []
            if listed:
                return Array(union(self._shape(part.item(node)) for node in listed))
        return Array(ANY)

    def _object(self, parts: list[Site], site: Site, name: str | None) -> Shape:
        if not any(part.node["properties"].value for part in parts):
            for part in reversed(parts):
                listed = [node for _, node in part.node["patternProperties"].items()]
                extra = part.node["additionalProperties"]
                listed += [extra] if isinstance(extra.value, dict) else []
                if listed:
                    return Map(union(self._shape(part.child(node, "Value")) for node in listed))
            if not any(part.node.get("additionalProperties") is False for part in parts):
                return Map(ANY)
        identity = tuple(part.node.place for part in parts)
        if name is None and identity in self._models:
            return self._models[identity]
        name = name or self._namer.name(identity, site.candidates(), site.words)
        model = Model(name, site.node.pointer, keywords.description(site.node))
        self.definitions[name] = model
        self._models[identity] = Ref(name)
        self._pending.append(partial(self._add_fields, model, parts))
        return Ref(name)

    def _add_fields(self, model: Model, parts: list[Site]) -> None:
        required = keywords.required([part.node for part in parts])
        declared: dict[str, list[Site]] = {}
        for part in parts:
            for key, node in part.node["properties"].items():
                if node.value is not False:
                    declared.setdefault(key, []).append(part.child(node, key))
        for part in parts:
            keywords.note_untyped(part.node, declared)
        for key, sites in declared.items():
            nodes = [site.node for site in reversed(sites)]
            flagged = [*nodes, *(node.target() for node in nodes if node.text("$ref"))]
            model.fields[key] = Field(
                key,
                self._property(sites),
                required=key in required or any(n.get("required") is True for n in nodes),
                description=next(filter(None, map(keywords.description, nodes)), ""),
                read_only=any(node.flag("readOnly") for node in flagged),
                write_only=any(node.flag("writeOnly") for node in flagged),
                secret=keywords.is_secret(nodes),
                schemas=nodes,
            )

    def _property(self, sites: list[Site]) -> Shape:
        """A property's shape. If declared repeatedly, objects merge; otherwise the last wins."""
        real = [site for site in sites if keywords.affects_type(site.node)] or sites
        if len(real) > 1:
            seen: set[Place] = set()
            first = self._flatten(real[0], seen)
            rest = [part for site in real[1:] for part in self._flatten(site, seen)]
            if all(any(p.node.get("properties") for p in parts) for parts in (first, rest)):
                merged = self._all_of(first + rest, real[-1], None)
                return union([merged, NULL]) if keywords.admits_null(real[-1].node) else merged
        shape = self._shape(real[-1])
        return union([shape, NULL]) if keywords.admits_null(sites[-1].node) else shape


def _any_with_note(node: Node, reason: str) -> Shape:
    node.note(reason)
    return ANY


def _is_binary(node: Node) -> bool:
    raw = node.text("contentMediaType") == "application/octet-stream"
    return node.get("format") == "binary" or (raw and "contentEncoding" not in node)


def _implied_types(nodes: Sequence[Node]) -> list[str]:
    has_members = any("properties" in n or "additionalProperties" in n for n in nodes)
    if has_members or keywords.required(nodes):
        return ["object"]
    return ["array"] if any("items" in node or "prefixItems" in node for node in nodes) else []


def _enum(listed: list[object], kinds: list[str]) -> Shape:
    if kinds == ["string"]:  # With `type: string`, `enum: [1, true]` means "1" and "true".
        listed = [str(v).lower() if isinstance(v, int | float) else v for v in listed]
    literal = tuple(dict.fromkeys(v for v in listed if isinstance(v, str | int)))
    others: dict[type, Shape] = {float: Scalar("number"), list: Array(ANY), dict: Map(ANY)}
    members = [others[type(value)] for value in listed if type(value) in others]
    members += [Scalar("number")] if "number" in kinds else []
    members += [NULL] if None in listed else []
    return union([Enum(literal), *members] if literal else members)
