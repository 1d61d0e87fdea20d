"""Carries out a model's call of an operation."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from decimal import Decimal
from http import HTTPStatus
from typing import Any

from attrs import field, frozen

from toolwire.api_tools import guards, results
from toolwire.errors import LimitError, ProviderError, RequestError, ToolError
from toolwire.runtime.digits import Digits, text_of
from toolwire.runtime.jsonio import JsonObject
from toolwire.runtime.openapi import Call, MethodOptions, Parameter
from toolwire.runtime.openapi.client import Exchange, exchange_of
from toolwire.runtime.openapi.oauth import TokenError
from toolwire.tools import ToolContext

_MAX_EXACT_FLOAT = 2**53


@frozen(repr=False)
class ApiOperation:
    """What a tool needs to know about one operation. Arguments go by their Python names.

    Attributes:
        method: Its method on the client, such as `list_pets` or `issues.create`.
        arguments: The schema of each argument that a model may give.
        withheld: Parameters that a model may not set.
        with_slashes: Those of `in_path` where a slash cannot lead to another operation.
        rivals: The paths of other operations that values for `in_path` could spell.
    """

    method: str
    description: str
    arguments: Mapping[str, JsonObject]
    required: tuple[str, ...] = field(default=(), kw_only=True)
    withheld: tuple[str, ...] = field(default=(), kw_only=True)
    in_path: tuple[str, ...] = field(default=(), kw_only=True)
    with_slashes: tuple[str, ...] = field(default=(), kw_only=True)
    rivals: tuple[str, ...] = field(default=(), kw_only=True)
    tags: tuple[str, ...] = field(default=(), kw_only=True)
    read_only: bool = field(default=False, kw_only=True)
    idempotent: bool = field(default=False, kw_only=True)

    @property
    def schema(self) -> JsonObject:
        """The schema of all the arguments, without the definitions that it refers to."""
        return {
            "type": "object",
            "properties": dict(self.arguments),
            "required": list(self.required),
            "additionalProperties": False,
        }


@frozen(repr=False, kw_only=True)
class Caller:
    """The handler of one operation's tool.

    Attributes:
        offered: The arguments that the model may give.
        bound: The other arguments, which the application has fixed.
        fill: Adds the bound fields to a model's arguments.
        declared_fields: The keys of the body that the model was shown.
        reserved: Every value that the application has bound, by the `plain` form of its name.
    """

    operation: ApiOperation
    method: Callable[..., Any]
    options: MethodOptions
    max_chars: int
    offered: Collection[str]
    bound: Mapping[str, Any]
    fill: Callable[[JsonObject], JsonObject]
    declared_fields: Collection[str]
    reserved: Mapping[str, Any]

    async def call(self, arguments: JsonObject, context: ToolContext[Any]) -> str:
        """Call the method with a model's arguments, and return its reply as text.

        Raises:
            ToolError: The arguments cannot be sent, or the API gave an error other than 401.
        """
        given = _with_integers(Digits(context.call.raw_arguments).restore(arguments))
        try:
            exchange = await self._exchange(given)
        except RequestError as error:
            raise ToolError(str(error)) from error
        try:
            reply = await exchange.fetch()
        except ProviderError as error:
            if error.status == HTTPStatus.UNAUTHORIZED or isinstance(error, TokenError):
                raise  # Only the application can fix its credentials.
            raise ToolError(self._shown(results.error_text(error), exchange, [])) from error
        except RequestError as error:
            raise ToolError(str(error)) from error
        except LimitError as error:
            raise ToolError(f"The call was made, but its reply is too large. {error}") from error
        # An argument such as `page_token` only looks like a credential, and the model knows it.
        sent = set(reply.secrets) - {str(value) for value in given.values()}
        return self._shown(results.reply_text(reply), exchange, sent)

    async def _exchange(self, given: JsonObject) -> Exchange:
        """The request for a model's arguments, checked even if the tool's schema was changed."""
        operation = self.operation
        if unknown := given.keys() - self.offered:
            raise ToolError(f"There is no argument {min(unknown)!r}.")
        for name in given.keys() & operation.in_path:
            guards.check_segment(name, given[name], slashes=name in operation.with_slashes)
        for name in given if self.reserved else ():
            guards.check_fields(given[name], self.reserved, name)
        arguments = dict.fromkeys(operation.withheld) | self.fill(given) | dict(self.bound)
        # Calling it with each argument's own name shows where that argument goes on the wire.
        named = await exchange_of(self.method, (), {n: n for n in (*arguments, *self.offered)})
        chosen = set(given)
        for name, value in self._fixed_by_wire_name(named, given):
            arguments[name] = value
            chosen.discard(name)
        # Every method takes `timeout` and the like as `timeout_` too, if a parameter has the name.
        options = {f"{k}_" if k in operation.arguments else k: v for k, v in self.options.items()}
        exchange = await exchange_of(self.method, (), arguments | options)
        sources = zip(exchange.call.parameters, named.call.parameters, strict=True)
        own = [parameter for parameter, source in sources if source.value in chosen]
        fixed = [
            one.name for one in named.call.parameters if one.value and one.value not in self.offered
        ]
        fixed += [*self.options.get("extra_query", ()), *exchange.preset_names()]
        reserved = {*self.reserved, *map(guards.plain, fixed)}
        guards.check_route(exchange.call, own, operation.rivals)
        guards.check_keys([*own, *_form_fields(exchange.call, given.get("body"))], reserved)
        for body in items if isinstance(items := given.get("body"), list) else [items]:
            for key in body.keys() - self.declared_fields if isinstance(body, dict) else ():
                guards.check_key(key, "body", reserved, "body")
        return exchange

    def _fixed_by_wire_name(self, named: Exchange, given: JsonObject) -> Iterator[tuple[str, Any]]:
        """The values of offered arguments that turn out to be the application's to set.

        That is `filter[tenant]` or a second `tenant` if `tenant` is bound, and a parameter that
        the client's headers or base URL have. A model's value is refused, unless it is required.
        """
        for parameter in named.call.parameters:
            if (name := parameter.value) not in self.offered:
                continue
            spellings = (guards.plain(parameter.name), guards.innermost(parameter.name))
            bound = next((self.reserved[one] for one in spellings if one in self.reserved), None)
            if bound is not None or named.is_preset(parameter):
                if given.get(name) is not None and name not in self.operation.required:
                    raise ToolError(f"The parameter {parameter.name!r} is fixed. Leave it out.")
                yield name, bound

    def _shown(self, text: str, exchange: Exchange, sent: Iterable[str]) -> str:
        hidden = (self.bound.get(name) for name in self.operation.withheld)
        secrets = [
            *sent,
            *exchange.known_secrets(),
            *(one for one in hidden if isinstance(one, str)),
        ]
        return results.cut(results.without_secrets(text, secrets), self.max_chars)


def _form_fields(call: Call, body: Any) -> list[Parameter]:
    """The objects in a form whose members may go out as fields of the form itself."""
    fields = body if isinstance(body, dict) else {}
    return [
        Parameter("query", key, fields[key], style=part.style, explode=part.explode)
        for accepted in call.takes
        for key, part in accepted.parts.items()
        if isinstance(fields.get(key), dict) and (part.style or part.explode is not None)
    ]


def _with_integers(value: Any) -> Any:
    """`value` with `7` for each `7.0`. JSON Schema takes both as integers, but servers do not."""
    if isinstance(value, dict):
        return {key: _with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_integers(item) for item in value]
    is_whole = (
        isinstance(value, float)
        and abs(value) <= _MAX_EXACT_FLOAT
        and Decimal(text_of(value)) == int(value)
    )
    return int(value) if is_whole else value
