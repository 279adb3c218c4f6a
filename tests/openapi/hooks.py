"""Keeps an imposter for generated calls to act on, and says which mismatches are meant."""

import re

import requests
import schemathesis
from schemathesis.core.failures import AcceptedNegativeData
from schemathesis.openapi.checks import JsonSchemaError, RejectedPositiveData

IMPOSTER = {
    "port": 4545,
    "protocol": "http",
    "recordRequests": True,
    "stubs": [{"id": "known", "scenarioName": "checkout", "responses": [{"is": {"body": "ok"}}]}],
}
SETUP = [
    ("PUT", "/imposters", {"imposters": [IMPOSTER]}),
    ("PUT", "/front-door/routes", {"routes": [{"id": "known", "target": {"port": 4545}}]}),
    ("PUT", "/admin/imposters/4545/flow-state/known/known", {"value": 1}),
    ("POST", "/imposters/4545/try", {}),
]

# Why a request that fits the schema may still be refused, and the messages that each reason covers.
BEYOND_A_SCHEMA = {
    "it depends on the server's flags, files, ports or stored stubs": [
        "--allowInjection",
        "the lookup file",
        "'index' must be between",
        "has no script",
        "is already in use",
        "cannot listen on",
    ],
    "the text has a grammar of its own": [
        "must be a URL",
        "must not contain a path",
        "is not a valid header",
        "invalid regular expression",
        "malformed xpath",
        "invalid value for 'port'",
        "must be an HTTP date",
        "only as one leading label",
        "must be a single ASCII character",
        "generate.size",
        "request field to select from",
    ],
    "the rule ties two values together": [
        "only one response type",
        "unrecognized response type",
        "only one behavior type",
        "Unrecognized behavior",
        "is another name for",
        "never runs beside",
        "(stream|generate|sse) needs",
        "stream takes",
        "needs an http or https imposter",
        "not allowed in binary mode",
        "'min' above its 'max'",
        "must not be above",
        "a wait needs max",
        "weight",
        "cannot itself be a 'ref'",
        "`cert` and `key` together",
        "no `path_prefix` to strip",
        "is ambiguous",
        "give each (route |stub )?its own",
    ],
    "JSON Schema takes 1.0 for an integer": ["invalid number"],
}

admin = requests.Session()
admin.headers["x-api-key"] = "openapi-check"
is_set_up = False


@schemathesis.hook
def before_call(context, case, kwargs):
    global is_set_up
    for method, path, body in [] if is_set_up else SETUP:
        admin.request(method, f"http://127.0.0.1:2525{path}", json=body).raise_for_status()
    is_set_up = True


@schemathesis.hook
def after_call(context, case, response):
    global is_set_up
    is_set_up &= case.method.upper() == "GET" or response.status_code >= 400


def takes_config(case):
    return case.method.upper() != "GET" and re.search(r"^/imposters$|/stubs|/verify", case.path)


def is_lenient(failure, case):
    """Whether the server means to accept this request, though it does not fit the schema."""
    # A query flag is off unless it is `true`.
    is_flag = re.search("replayable|removeProxies|reconcile", failure.message)
    # The schema says what to write; the server also loads whatever Mountebank and Rift load.
    is_inherited = takes_config(case) or (case.path == "/front-door/routes" and case.body == {})
    return is_flag or is_inherited


@schemathesis.hook
def filter_failure(context, failure, case, response):
    """Whether it is a failure."""
    if isinstance(failure, RejectedPositiveData):
        message = response.json()["errors"][0]["message"]
        return not any(re.search(it, message) for patterns in BEYOND_A_SCHEMA.values() for it in patterns)
    if isinstance(failure, AcceptedNegativeData):
        return not is_lenient(failure, case)
    if isinstance(failure, JsonSchemaError) and case.meta.generation.mode.is_negative:
        # A config that was accepted is shown as it was written.
        return not takes_config(case)
    return True
