"""The OpenAPI document. Routes read their own bodies, within limits, so FastAPI cannot see the shapes."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel

_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "key": {"type": "apiKey", "in": "header", "name": "x-api-key"},
}


def takes(model: type[BaseModel]) -> dict[str, Any]:
    """For a route's `openapi_extra`. The key is needed only where one is set."""
    schema = model.model_json_schema(ref_template="#/components/schemas/{model}")
    return {
        "requestBody": {"required": True, "content": {"application/json": {"schema": schema}}},
        "security": [*({name: []} for name in _SCHEMES), {}],
    }


def asks(model: type[BaseModel]) -> dict[str, Any]:
    """Describe a model's fields as optional query parameters, for a route's `openapi_extra`."""
    parameters = []
    for name, schema in model.model_json_schema()["properties"].items():
        # A query has no null: the parameter is left out instead.
        kinds = [each for each in schema.pop("anyOf", []) if each != {"type": "null"}]
        schema |= {"anyOf": kinds} if len(kinds) > 1 else next(iter(kinds), {})
        stated = {key: value for key, value in schema.items() if value is not None}
        parameters.append({"name": name, "in": "query", "allowEmptyValue": True, "schema": stated})
    return {"parameters": parameters}


def complete(app: FastAPI, more_schemes: dict[str, Any]) -> dict[str, Any]:
    """Move the bodies' schemas to where their references point."""
    spec = app.openapi()
    components = spec.setdefault("components", {})
    components["securitySchemes"] = _SCHEMES | more_schemes
    for operation in (each for path in spec["paths"].values() for each in path.values()):
        content = operation.get("requestBody", {}).get("content", {}).get("application/json")
        if content and "$ref" not in (schema := dict(content["schema"])):
            components["schemas"] |= {**schema.pop("$defs", {}), schema["title"]: schema}
            content["schema"] = {"$ref": f"#/components/schemas/{schema['title']}"}
    return spec
