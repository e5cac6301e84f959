"""boto3 clients whose requests are answered in process, by botocore's ``before-send`` hook."""

import functools
import inspect
import os
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

from fdlsim.common.extras import require
from fdlsim.swf.threads.patches import Patches, Replacement

# Takes an operation, the request's body and the client's region, and returns an HTTP status and a body.
Serve = Callable[[str, bytes, str], tuple[int, bytes]]

REGION = "us-east-1"
_HEADERS = {"Content-Type": "application/x-amz-json-1.0", "x-amzn-RequestId": "00000000-0000-0000-0000-000000000000"}


def _answer(serve: Serve, region: str, request: Any) -> Any:
    from botocore.awsrequest import AWSResponse

    target = request.headers["X-Amz-Target"]
    operation = (target.decode() if isinstance(target, bytes) else target).rpartition(".")[2]
    status, body = serve(operation, request.body, region)
    return AWSResponse(request.url, status, _HEADERS, _Body(body))


class _Body:
    def __init__(self, content: bytes) -> None:
        self._content = content

    def stream(self) -> Iterator[bytes]:
        yield self._content


@functools.cache
def _session() -> Any:
    """Return a session that reads none of the user's AWS files, so that a test is the same on every machine."""
    require("boto3", "swf")
    import botocore.session

    fixed = {"profile": None, "config_file": os.devnull, "credentials_file": os.devnull, "csm_enabled": False}
    session = botocore.session.Session({name: (None, None, value, None) for name, value in fixed.items()})
    # botocore's own parser asks for the local time zone anew for each timestamp, which costs more than the answer.
    parsers = session.get_component("response_parser_factory")
    parsers.set_parser_defaults(timestamp_parser=lambda seconds: datetime.fromtimestamp(seconds, UTC))
    return session


def new_client(serve: Serve, region: str) -> Any:
    session = _session()
    from botocore import UNSIGNED
    from botocore.config import Config

    # Any other mode would add "reached max retries" to the text of every fault.
    retries = {"mode": "legacy", "total_max_attempts": 1}
    config = Config(signature_version=UNSIGNED, defaults_mode="legacy", retries=retries)
    client = session.create_client("swf", region, config=config)
    client.meta.events.register_first("before-send.swf", lambda request, **_: _answer(serve, region, request))
    client._fdlsim_hooked = True
    return client


class Interception:
    """While in use, every SWF client in the process is served by whatever ``find`` returns, unless that is None."""

    def __init__(self, find: Callable[[], Serve | None]) -> None:
        self._find = find
        patches = Patches(self._replacements)
        self.use, self.release = patches.use, patches.release

    def _replacements(self) -> Iterator[Replacement]:
        require("boto3", "swf")
        from botocore.client import BaseClient
        from botocore.session import Session

        call, create = BaseClient._make_api_call, Session.create_client

        def make_api_call(client: Any, operation: str, parameters: Any) -> Any:
            # A client copies its session's hooks as it is made, so one made earlier can only be hooked as it is used.
            if client.meta.service_model.service_name == "swf" and not hasattr(client, "_fdlsim_hooked"):
                self._hook(client)
            return call(client, operation, parameters)

        @functools.wraps(create)
        def create_client(*arguments: Any, **options: Any) -> Any:
            given = inspect.signature(create).bind(*arguments, **options).arguments
            if given["service_name"] == "swf" and self._find() is not None:
                # Otherwise botocore would look for credentials, and in the end ask the instance metadata service.
                if given.get("aws_access_key_id") is None:
                    given |= {"aws_access_key_id": "simulated", "aws_secret_access_key": "simulated"}
                region = given.get("region_name") or getattr(given.get("config"), "region_name", None)
                given["region_name"] = region or given["self"].get_config_variable("region") or REGION
            return create(given.pop("self"), **given)

        yield BaseClient, "_make_api_call", make_api_call
        yield Session, "create_client", create_client

    def _hook(self, client: Any) -> None:
        from botocore import UNSIGNED

        region = client.meta.region_name

        def send(request: Any, **_: Any) -> Any:
            serve = self._find()
            return None if serve is None else _answer(serve, region, request)

        client.meta.events.register_first("choose-signer.swf", lambda **_: UNSIGNED if self._find() else None)
        client.meta.events.register_first("before-send.swf", send)
        client._fdlsim_hooked = True
