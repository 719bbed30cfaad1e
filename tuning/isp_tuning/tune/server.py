"""Serves the tuning page on 127.0.0.1, to the one browser that was told its address."""

import asyncio
import json
import secrets
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from threading import Event, Lock
from typing import Annotated, Any

import uvicorn
from pydantic import Field, PrivateAttr, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from isp.config.documents import Settings, parse
from isp.config.editing import Entry
from isp.config.registry import STAGES
from isp.engine.pipeline import MAX_STAGES
from isp.errors import SettingsError, describe
from isp_tuning.tune.workbench import Workbench

HOST = "127.0.0.1"
STATIC = Path(__file__).with_name("static")
POLICY = {"Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'"}

type Share = Annotated[float, Field(ge=-10, le=10)]
type Side = Annotated[int, Field(ge=1, le=8192)]


class Call(Settings):
    """The body of a request. The page holds the settings, and sends them every time."""

    stages: list[Entry] = Field(default=[], max_length=MAX_STAGES)
    until: int | None = Field(default=None, ge=0)
    window: tuple[Side, Side] = (1, 1)
    point: tuple[Share, Share] = (0.5, 0.5)
    zoom: float | None = Field(default=None, ge=1e-4, le=256)
    refine: bool = False
    corners: list[tuple[Share, Share]] | None = Field(default=None, min_length=4, max_length=4)
    text: str = ""
    _abandoned: Event = PrivateAttr(default_factory=Event)

    async def watch(self, request: Request) -> None:
        """Wait for the caller to hang up, which is all that can follow the body."""
        await request.receive()
        self._abandoned.set()

    def check(self) -> None:
        """Raise if nobody waits for the answer any more."""
        if self._abandoned.is_set():
            raise ConnectionAbortedError


class _Api:
    """Each public method answers `POST /api/<its name>`."""

    def __init__(self, bench: Workbench) -> None:
        self._bench, self._saving = bench, Lock()

    def start(self, call: Call) -> Any:
        file = self._bench.file
        return {
            "source": self._bench.source.name,
            "output": str(file.output),
            "stages": file.stages,
            "files": file.allowed,
            "installed": STAGES.names(),
        }

    def report(self, call: Call) -> Any:
        reports, notices = self._bench.report(call.stages)
        stages = [r._asdict() | {"controls": [c._asdict() for c in r.controls]} for r in reports]
        return {"stages": stages, "notices": notices}

    def view(self, call: Call) -> Any:
        where = call.stages, call.window, call.point, call.zoom, call.until
        if call.refine:
            view = self._bench.view(*where, check=call.check)
        else:
            view = self._bench.view(*where, quick=True)
        facts = view._asdict() | {"pixels": view.pixels.shape[1::-1]}
        return Response(view.pixels.tobytes(), headers={"X-View": json.dumps(facts)})

    def pixel(self, call: Call) -> Any:
        return self._bench.pixel(call.stages, call.point, call.until)._asdict()

    def neutral(self, call: Call) -> Any:
        return self._bench.neutral(call.stages, call.point, call.until)

    def chart(self, call: Call) -> Any:
        return self._bench.fit_chart(call.stages, call.corners, call.until)._asdict()

    def value(self, call: Call) -> Any:
        """What was typed, read as `--set` reads it."""
        try:
            return json.loads(json.dumps(parse(call.text, "the value"), allow_nan=False))
        except TypeError, ValueError:
            raise SettingsError(f"{call.text} is no number, word, list or map") from None

    def text(self, call: Call) -> Any:
        return self._bench.file.text(call.stages)

    def save(self, call: Call) -> Any:
        with self._saving:
            self._bench.file.save(call.stages)


def application(bench: Workbench, token: str) -> Starlette:
    """Return the page's application. Every call must carry `token` in the header `X-Token`."""
    api = _Api(bench)

    def endpoint(method: Callable[[Call], Any]) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            if not secrets.compare_digest(
                request.headers.get("X-Token", "").encode(), token.encode()
            ):
                return JSONResponse({"error": "open the whole address that isp tune printed"}, 403)
            try:
                call = Call.model_validate_json(await request.body())
            except ValidationError as error:
                first = error.errors()[0]
                return JSONResponse({"error": f"{first['loc']}: {first['msg']}"}, 400)
            watching = asyncio.create_task(call.watch(request))
            try:
                result = await run_in_threadpool(method, call)
                return result if isinstance(result, Response) else JSONResponse(result)
            except Exception as error:  # whatever a setting or a plug-in does, the page goes on
                return JSONResponse({"error": describe(error)}, 422)
            finally:
                watching.cancel()

        return answer

    names = [name for name in vars(_Api) if not name.startswith("_")]
    routes = [
        Route("/", lambda _: FileResponse(STATIC / "index.html", headers=POLICY)),
        *(Route(f"/api/{name}", endpoint(getattr(api, name)), methods=["POST"]) for name in names),
        Mount("/static", StaticFiles(directory=STATIC)),
    ]
    # Or another site could have its own name resolve to this machine.
    own_name = Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])
    return Starlette(routes=routes, middleware=[own_name])


class Server:
    """Listens from the moment that it is made, on `port` or for 0 on any free one."""

    def __init__(self, bench: Workbench, port: int = 0) -> None:
        token = secrets.token_urlsafe(24)
        try:
            self._socket = socket.create_server((HOST, port))
        except OSError as error:
            raise SettingsError(f"cannot listen on port {port}: {error.strerror}") from error
        # Or each small answer would wait 40 ms for the acknowledgement of its headers.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://{HOST}:{self._socket.getsockname()[1]}/#{token}"
        """The page's address, with the key to it."""
        config = uvicorn.Config(application(bench, token), log_level="warning", ws="none")
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Answer requests until `stop` is called or the process is interrupted."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        """End `run`, from any thread."""
        self._server.should_exit = True
