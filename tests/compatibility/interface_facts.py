"""Describe the public interfaces as sets of facts, and find the changes that break a caller.

A fact is a path such as `bank > approve > --revision`, optionally followed by ` :: ` and a property.
This module also runs on the release's Python 3.11.
"""

import ast
import inspect
import json
import lzma
import re
import typing
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import pydantic
import typer

from tests.compatibility import documented_names
from tests.compatibility.exchanges import DATA_DIRECTORY

SNAPSHOT_PATHS = {
    "rest": DATA_DIRECTORY / "interfaces" / "rest.txt.xz",
    "commands": DATA_DIRECTORY / "interfaces" / "commands.txt",
    "python": DATA_DIRECTORY / "interfaces" / "python.txt",
    "codes": DATA_DIRECTORY / "interfaces" / "codes.txt",
}
_REQUIRED = " :: required"


def open_snapshot(interface, mode="rt"):
    path = SNAPSHOT_PATHS[interface]
    return (lzma.open if path.suffix == ".xz" else open)(path, mode, encoding="utf-8")


def find_breaks(snapshot, current):
    """Return the facts that were removed, and the inputs that an existing call must now supply."""
    removed = {fact for fact in snapshot - current if not fact.endswith(_REQUIRED)}
    newly_required = {
        fact
        for fact in current - snapshot
        if fact.endswith(_REQUIRED) and fact.rpartition(" > ")[0] in snapshot
    }
    return sorted([f"removed: {fact}" for fact in removed] + [f"added: {fact}" for fact in newly_required])


def describe_rest(document):
    """Yield the facts of an OpenAPI document. Names of schemas and path parameters are not facts."""
    schemas = document["components"]["schemas"]
    for url, operations in document["paths"].items():
        for method, operation in operations.items():
            path = f"{method.upper()} {re.sub('{[^}]*}', '{}', url)}"
            yield path
            for parameter in operation.get("parameters", []):
                if parameter["in"] != "path":
                    name = f"{path} > {parameter['in']} {parameter['name']}"
                    yield from _describe_schema(name, parameter["schema"], schemas, is_input=True)
                    if parameter.get("required"):
                        yield name + _REQUIRED
            bodies = {f"response {status}": body for status, body in operation["responses"].items()}
            for role, body in (bodies | {"request": operation.get("requestBody", {})}).items():
                if body:
                    yield f"{path} > {role}"
                if body.get("required"):
                    yield f"{path} > {role}{_REQUIRED}"
                for media_type, content in body.get("content", {}).items():
                    name = f"{path} > {role} > {media_type}"
                    yield from _describe_schema(name, content.get("schema", {}), schemas, role == "request")


def _describe_schema(path, schema, schemas, is_input, references=()):
    def describe_child(child_path, child, *reference):
        return _describe_schema(child_path, child, schemas, is_input, (*references, *reference))

    yield path
    if (reference := schema.get("$ref")) and reference not in references:
        yield from describe_child(path, schemas[reference.rpartition("/")[2]], reference)
    for keyword in ("anyOf", "oneOf", "allOf"):
        for alternative in schema.get(keyword, []):
            yield from describe_child(path, alternative)
    if "type" in schema and (is_input or schema["type"] != "null"):  # An output may stop being nullable.
        yield f"{path} :: type {schema['type']}"
    for value in schema.get("enum", [schema["const"]] if "const" in schema else []):
        yield f"{path} :: value {json.dumps(value)}"
    for name, child in schema.get("properties", {}).items():
        yield from describe_child(f"{path} > {name}", child)
        if name in schema.get("required", []):
            yield f"{path} > {name}{_REQUIRED if is_input else ' :: always present'}"
    for child in (schema.get("items"), schema.get("additionalProperties"), *schema.get("prefixItems", [])):
        if isinstance(child, dict):
            yield from describe_child(f"{path} > (element)", child)


def load_root_command():
    from scalebank.cli.main import app

    return typer.main.get_command(app)


def describe_command(command, path="scalebank"):
    """Yield the facts of a command and its subcommands. Arguments are identified by position."""
    yield path
    context = typer.Context(command)
    arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    for parameter in command.params:
        if parameter in arguments:
            names, properties = [f"argument {arguments.index(parameter) + 1}"], []
        else:
            names = [*parameter.opts, *parameter.secondary_opts]
            properties = ["flag" if parameter.is_flag else "takes a value"]
        choices = re.search(r"\w+(\|\w+)+", (parameter.get_help_record(context) or [""])[0])
        if choices:  # An upper-case alternative, such as TEXT, is a placeholder.
            properties += [f"value {choice}" for choice in choices[0].split("|") if not choice.isupper()]
        properties += ["repeatable"] * (parameter.multiple or parameter.nargs == -1)
        for name in names:
            yield f"{path} > {name}"
            yield from (f"{path} > {name} :: {text}" for text in properties)
        if parameter.required:
            yield f"{path} > {names[0]}{_REQUIRED}"
    if hasattr(command, "list_commands"):
        for name in command.list_commands(context):
            yield from describe_command(command.get_command(context, name), f"{path} > {name}")


def describe_python(examples):
    """Yield the facts of those documented names that exist. `examples` is the namespace of expressions."""

    def evaluate_expression(expression):
        return eval(expression, dict(examples))

    for expression, keywords in documented_names.CALLABLES.items():
        with suppress(AttributeError):
            yield from _describe_callable(
                expression, evaluate_expression(expression), set(keywords.split()).__contains__
            )
    for owner, methods in documented_names.CLIENT_METHODS.items():
        for expression in (f"{owner}.{method}" for method in methods.split()):
            with suppress(AttributeError):
                yield from _describe_callable(
                    expression,
                    evaluate_expression(expression),
                    lambda name: name not in documented_names.POSITIONAL_CLIENT_PARAMETERS,
                )
    for owner, attributes in documented_names.ATTRIBUTES.items():
        for expression in (f"{owner}.{attribute}" for attribute in attributes.split()):
            with suppress(AttributeError):
                evaluate_expression(expression)
                yield expression
    for expression, base in documented_names.EXCEPTIONS.items():
        with suppress(AttributeError):
            if issubclass(evaluate_expression(expression), evaluate_expression(base)):
                yield f"{expression} :: subclass of {base}"


def _describe_callable(path, function, is_documented):
    yield path
    for index, parameter in enumerate(inspect.signature(function).parameters.values()):
        is_required = parameter.default is parameter.empty
        if parameter.kind is parameter.VAR_KEYWORD:
            keywords = _find_variadic_keywords(function, parameter)
        elif parameter.kind is parameter.KEYWORD_ONLY:
            keywords = {parameter.name: is_required}
        else:
            keywords = {}
            yield f"{path} > argument {index + 1}"
            if is_required:
                yield f"{path} > argument {index + 1}{_REQUIRED}"
            if is_documented(parameter.name) and parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                yield f"{path} > argument {index + 1} :: keyword {parameter.name}"
        for name, is_keyword_required in keywords.items():
            if is_documented(name):
                yield f"{path} > {name}"
            if is_keyword_required:
                yield f"{path} > {name}{_REQUIRED}"


class _ValidationIntercepted(Exception):
    """Its argument is the request model that a client method was about to validate."""


def _find_variadic_keywords(function, parameter):
    """Return `{name: is_required}` for the keywords that `**parameter` accepts."""
    if typing.get_origin(parameter.annotation) is typing.Unpack:
        (typed_dict,) = typing.get_args(parameter.annotation)
        return {name: name in typed_dict.__required_keys__ for name in typed_dict.__annotations__}

    def raise_with_model(model, *_, **__):
        raise _ValidationIntercepted(model)

    arguments = [
        "key"
        for other in inspect.signature(function).parameters.values()
        if other.kind is other.POSITIONAL_OR_KEYWORD and other.default is other.empty
    ]
    try:
        with patch.object(pydantic.BaseModel, "model_validate", classmethod(raise_with_model)):
            function(*arguments)
    except _ValidationIntercepted as interception:
        return {name: field.is_required() for name, field in interception.args[0].model_fields.items()}
    raise AssertionError(f"{function.__qualname__} validates no request model for **{parameter.name}.")


def collect_string_literals():
    import scalebank

    trees = (ast.parse(path.read_bytes()) for path in Path(scalebank.__file__).parent.rglob("*.py"))
    return {node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)}


def describe_codes(literals):
    """Yield the server's settings, and the documented codes and names that occur among `literals`."""
    from scalebank.settings import Settings

    yield "setting"
    for name, field in Settings.model_fields.items():
        path = f"setting > {Settings.model_config['env_prefix']}{name.upper()}"
        yield from [path, path + _REQUIRED] if field.is_required() else [path]
    for kind, names in (
        ("code", documented_names.CODES),
        ("variable", documented_names.CLIENT_VARIABLES),
        ("metric", documented_names.PROMETHEUS_METRICS),
    ):
        yield from (f"{kind} > {name}" for name in names.split() if name in literals)


def describe_interfaces(openapi_document):
    """Return the facts of the installed version, by interface."""
    return {
        "rest": set(describe_rest(openapi_document)),
        "commands": set(describe_command(load_root_command())),
        "python": set(describe_python(documented_names.create_examples())),
        "codes": set(describe_codes(collect_string_literals())),
    }
