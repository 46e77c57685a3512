"""Who may ask, how much, and how a refusal reads."""

import secrets
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from kgc.errors import InputError
from kgc.server.desk import BusyError
from kgc.server.schemas import MOST_BYTES

MOST_LISTED_FAULTS = 3


def guard(app: FastAPI, only_host: str | None) -> None:
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MOST_BYTES)
    if only_host:  # or any web site could read the graph, by pointing a name of its own at this machine
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=[only_host, "localhost", "127.0.0.1", "[::1]"])

    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> JSONResponse:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> JSONResponse:
        return JSONResponse({"error": "; ".join(map(_described, error.errors()[:MOST_LISTED_FAULTS]))}, 422)

    @app.exception_handler(InputError)
    async def unusable(_: Request, error: InputError) -> JSONResponse:
        return JSONResponse({"error": str(error)}, 422)

    @app.exception_handler(BusyError)
    async def busy(_: Request, __: BusyError) -> JSONResponse:
        return JSONResponse({"error": "too many requests are waiting; try again"}, 503, {"Retry-After": "1"})


def token_checks(token: str | None) -> list[Any]:
    async def check(
        given: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
    ) -> None:
        if not (given and token and secrets.compare_digest(given.credentials.encode(), token.encode())):
            message = "send the service's token as `Authorization: Bearer TOKEN`"
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

    return [Depends(check)] if token else []


def _described(fault: dict[str, Any]) -> str:
    """FastAPI's own reply repeats the input, which may be large, or not even text."""
    if isinstance(fault["input"], bytes):
        return "send the body as JSON, with `Content-Type: application/json`"
    return f"{'.'.join(map(str, fault['loc']))[:80]!a}: {fault['msg']}"
