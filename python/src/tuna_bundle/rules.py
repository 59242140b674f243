"""Which problems a kernel takes and which configs are legal for them, from the rules in a param map."""

import difflib
import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

from .cards import GPU
from .expressions import parse
from .plan import Json
from .trees import Formula, compiled, constant, first_failing

Values = dict[str, Any]
_PARTIAL = "the config to complete"  # its name in a scope, which no variable can have


class Scope(dict[str, Any]):
    """Names with their values. A definition is worked out when it is first used."""

    def __init__(self, values: Mapping[str, Any], definitions: Mapping[str, Formula]) -> None:
        super().__init__(values)
        self._definitions = definitions

    def __missing__(self, name: str) -> Any:
        value = self[name] = self._definitions[name](self)
        return value


class Parameter:
    def __init__(self, description: Json) -> None:
        self.name: str = description["name"]
        self.values: list[Any] = description["values"]
        default = parse(description["default"])
        when = parse(description.get("when", "true"))
        # Where it cannot vary, it has its first value.
        chosen = ["if", ["in", constant(self.name), _PARTIAL], ["at", _PARTIAL, constant(self.name)], default]
        self.definition = compiled(["if", when, chosen, constant(self.values[0])])
        # It has one of its values, or its default, which may be worked out and so not be listed.
        listed = ["or", ["in", self.name, constant(self.values)], ["==", self.name, default]]
        self.condition = f"{self.name} is one of its values", compiled(["if", when, listed, True])


class Rules:
    def __init__(self, description: Json) -> None:
        self.dimensions: dict[str, Json] = {d["name"]: d for d in description["dimensions"] or []}
        self._attributes: dict[str, Json] = {a["name"]: a for a in description.get("attributes", [])}
        self._implied: Values = {
            name: [] if a.get("length") else a["values"][a["default"]] for name, a in self._attributes.items()
        }
        self._normalized = {name: compiled(parse(a.get("normalize", name))) for name, a in self._attributes.items()}
        self._parameters = [Parameter(p) for p in description["parameters"] or []]
        self._let = {name: compiled(parse(text)) for name, text in description.get("let", {}).items()}
        self._definitions = self._let | {p.name: p.definition for p in self._parameters}
        self._cost = compiled(parse(description["cost"])) if "cost" in description else None
        self._requires = _conditions(description.get("requires", []))
        self._conditions = _conditions(description.get("constraints", [])) + [p.condition for p in self._parameters]

    def problem(self, given: Mapping[str, Any]) -> Values:
        """Checks a problem, and returns it as entries have it: without the attributes that are implied."""
        checked = {name: self._value(name, value) for name, value in given.items()}
        problem = {}
        for name, dimension in self.dimensions.items():
            if name not in checked and "default" not in dimension:
                raise ValueError(f"the dimension {name} is missing")
            problem[name] = checked.get(name, dimension.get("default"))
        scope = Scope(self._implied | checked, self._let)
        for name, attribute in self._attributes.items():
            value = self._normalized[name](scope)
            if attribute.get("shown") or value != self._implied[name]:
                problem[name] = value
        return problem

    def unsupported(self, problem: Values, gpu: GPU) -> str | None:
        """Returns why the kernel cannot run a problem on a card, if it cannot."""
        return first_failing(self._requires, Scope(self._variables(problem, gpu), self._let))

    def complete(self, problem: Values, gpu: GPU, partial: Mapping[str, Any]) -> tuple[Values, str | None]:
        """Fills in the parameters that a config leaves out. It also returns why the result is not legal, if it is not."""
        scope = self._completing(problem, gpu, partial)
        config = self._config(scope)
        if config is None:
            return {}, "a default divides by zero or is out of range"
        return config, first_failing(self._conditions, scope)

    def default(self, problem: Values, gpu: GPU) -> Values | None:
        """Returns the default config, legal or not, or None if it cannot be worked out."""
        return self._config(self._completing(problem, gpu, {}))

    def cost(self, problem: Values, gpu: GPU, partial: Mapping[str, Any]) -> float | None:
        """Returns what a config's time grows with from one batch size to another, if the kernel says."""
        return self._cost(self._completing(problem, gpu, partial)) if self._cost else None

    def _completing(self, problem: Values, gpu: GPU, partial: Mapping[str, Any]) -> Scope:
        return Scope({**self._variables(problem, gpu), _PARTIAL: partial}, self._definitions)

    def _config(self, scope: Scope) -> Values | None:
        try:
            return {p.name: _as_listed(p.values, scope[p.name]) for p in self._parameters}
        except (ArithmeticError, IndexError):
            return None

    def _variables(self, problem: Values, gpu: GPU) -> Values:
        return {**self._implied, "arch": gpu.arch, "sms": gpu.sms, "max_shared": gpu.max_shared, **problem}

    def _value(self, name: str, given: Any) -> Any:
        if name in self.dimensions:
            return _size(self.dimensions[name], given)
        if name in self._attributes:
            return _attribute(self._attributes[name], given)
        raise ValueError(f'unknown key "{name}"; {hint(name, [*self.dimensions, *self._attributes])}')


def hint(word: str, choices: list[str]) -> str:
    """Follows the news that a word is unknown: it names the likely choice, or else all of them."""
    if close := difflib.get_close_matches(word, choices, n=1):
        return f'did you mean "{close[0]}"?'
    return f"the choices are {', '.join(choices)}"


def _conditions(rules: Iterable[Json]) -> list[tuple[str, Formula]]:
    return [(rule["name"], compiled(parse(rule["test"]))) for rule in rules]


def _as_listed(values: list[Any], value: Any) -> Any:
    """A default that comes to 64.0 or to True is the listed 64 or 1."""
    return values[values.index(value)] if value in values else value


def _size(dimension: Json, given: Any) -> int:
    name = dimension["name"]
    if isinstance(given, bool) or not isinstance(given, numbers.Real) or given % 1 != 0:
        raise ValueError(f"{name} must be a whole number, not {given!r}")
    size = math.floor(float(given))
    if size > dimension["max"]:
        raise ValueError(f"{name} is {size}, above the limit of {dimension['max']}")
    if size < 1:
        raise ValueError(f"{name} must be positive, not {size}")
    if size % dimension["multiple_of"]:
        raise ValueError(f"{name} must be a multiple of {dimension['multiple_of']}, and {size} is not")
    return size


def _attribute(attribute: Json, given: Any) -> Any:
    name = attribute["name"]
    if length := attribute.get("length"):
        if not isinstance(given, list | tuple) or len(given) != length:
            raise ValueError(f"{name} must be a list of {length} numbers")
        return [float(item) for item in given]
    values = attribute["values"]
    if given in values:
        return _as_listed(values, given)
    for value in values:
        if str(value).lower() == str(given).lower():
            return value
    raise ValueError(f"{name} cannot be {given}; {hint(str(given), [str(value) for value in values])}")
