"""Puts pydantic's findings into our words."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ellm.errors import InputError

_Model = TypeVar("_Model", bound=BaseModel)


def complaint(error: Mapping[str, Any]) -> str:
    """To follow the name of what is wrong."""
    return error["msg"].removeprefix("Value error, ").removeprefix("Input ")


def validated(model: type[_Model], data: Any, where: str) -> _Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        message = complaint(first)
        if first["type"] == "extra_forbidden":
            message = f"unknown key; the keys are {', '.join(model.model_fields)}"
        raise InputError(": ".join([where, *map(str, first["loc"][:1]), message])) from None
