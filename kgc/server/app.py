"""The routes."""

from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, FastAPI, HTTPException, Query
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

import kgc
from kgc.server import schemas
from kgc.server.desk import Desk, Score
from kgc.server.guards import guard, token_checks

PAGE = Path(__file__).with_name("page")
PAGE_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"


def create_app(completer: kgc.Completer, token: str | None = None, host: str = "127.0.0.1") -> FastAPI:
    """With no token, it answers only requests that are addressed to `host` or to localhost."""
    desk = Desk(completer)
    app = FastAPI(
        title="kgc",
        summary="Find what a knowledge graph is missing.",
        version=version("kgc-agent"),
        lifespan=lambda _: desk.open(),
        docs_url=None,  # those pages load scripts from other sites
        redoc_url=None,
    )
    guard(app, None if token else host)
    api = APIRouter(dependencies=token_checks(token), responses={"4XX": {"model": schemas.Problem}})

    @api.get("/lookup")
    def lookup(
        q: Annotated[str, Query(max_length=schemas.MOST_CHARACTERS)] = "",
        kind: Literal["entity", "relation"] = "entity",
        limit: Annotated[int, Query(ge=1, le=schemas.MOST_ANSWERS)] = 10,
    ) -> schemas.Matches:
        """The entities or relations whose name or id fits `q`, best first."""
        return schemas.Matches(matches=completer.lookup(q, kind=kind, limit=limit))

    @api.post("/complete", response_model=kgc.Completion)
    async def complete(request: schemas.CompleteRequest) -> JSONResponse:
        """The likeliest answers that the graph does not hold yet."""
        [completion] = await desk.ask(request.task, [request.row])
        if completion.error:
            raise HTTPException(422, completion.error)
        return JSONResponse(completion.to_dict())

    @api.post("/batch", response_model=schemas.Completions)
    async def batch(request: schemas.BatchRequest) -> JSONResponse:
        """One result for each query, in order. One that cannot be answered has an `error`."""
        results = await desk.ask(request.task, [query.row for query in request.queries])
        return JSONResponse({"results": [result.to_dict() for result in results]})

    @api.post("/score", response_model=schemas.ScoredFacts)
    async def score(request: schemas.ScoreRequest) -> JSONResponse:
        """The confidence in each fact, in order. One that cannot be scored has an `error`."""
        results = await desk.ask(Score(), [fact.row for fact in request.facts])
        return JSONResponse({"results": [result.to_dict() for result in results]})

    @app.get("/health")
    async def health() -> schemas.Health:
        return schemas.Health(status="degraded" if desk.degraded else "ok", stages=desk.stages)

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(PAGE / "index.html", headers={"Content-Security-Policy": PAGE_POLICY})

    app.include_router(api)
    app.mount("/page", StaticFiles(directory=PAGE))
    return app
