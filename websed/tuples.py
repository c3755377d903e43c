"""Stands in for `typing.NamedTuple`, which compiles each annotation and so adds a tenth to a small job."""

from collections import namedtuple
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import NamedTuple as NamedTuple
else:

    class _Maker(type):
        def __new__(cls, name, bases, body):
            if not bases:
                return super().__new__(cls, name, bases, body)
            # From Python 3.14, only a finished class has its annotations.
            fields = list(body.get("__annotations__") or type(name, (), body).__annotations__)
            defaults = [body[field] for field in fields if field in body]
            made = namedtuple(name, fields, defaults=defaults, module=body["__module__"])
            if any(field not in body for field in made._field_defaults):
                raise TypeError(f"in {name}, a field with no default follows one that has a default")
            for key in body.keys() - fields:
                setattr(made, key, body[key])
            return made

    class NamedTuple(metaclass=_Maker):
        pass
