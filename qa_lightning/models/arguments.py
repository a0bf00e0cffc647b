"""A model's arguments as a schema, from its class's annotations."""

import inspect
import typing
from typing import Any

from qa_lightning.models.network import Network

COMMON = frozenset(inspect.signature(Network.__init__).parameters)
"""The arguments of every model. They come from the run, and not from the `model` settings."""


def argument_fields(kind: type[Network]) -> dict[str, Any]:
    """For pydantic's `create_model`: each named argument of the class's own `__init__`."""
    hints = typing.get_type_hints(kind.__init__, include_extras=True)
    _, *parameters = inspect.signature(kind.__init__).parameters.values()
    return {
        p.name: (hints.get(p.name, Any), ... if p.default is p.empty else p.default)
        for p in parameters
        if p.kind is not p.VAR_KEYWORD
    }
