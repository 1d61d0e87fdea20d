"""Lets a pickle from an earlier release load into a class that has since gained a field."""

from typing import Any, TypeVar

import attrs

T = TypeVar("T")


def fills_new_fields(cls: type[T]) -> type[T]:
    """Give the fields that a pickle lacks their defaults. attrs alone would leave them unset."""
    frozen_class: Any = cls
    set_state = frozen_class.__setstate__

    def set_state_with_defaults(self: T, state: dict[str, Any]) -> None:
        new = (field for field in attrs.fields(frozen_class) if field.name not in state)
        set_state(self, {field.name: _value(field.default) for field in new} | state)

    frozen_class.__setstate__ = set_state_with_defaults
    return cls


def _value(default: Any) -> Any:
    return default.factory() if hasattr(default, "factory") else default
