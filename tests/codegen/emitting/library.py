"""A FastAPI application, and a client generated from the document that it serves."""

import asyncio
import hashlib
import socket
from collections.abc import AsyncIterable
from contextlib import asynccontextmanager
from typing import Annotated, Literal

import aiohttp
import uvicorn
from fastapi import Depends, FastAPI, Form, HTTPException, Query, Request, Response, UploadFile
from fastapi.responses import StreamingResponse
from fastapi.security import APIKeyHeader
from fastapi.sse import EventSourceResponse
from pydantic import BaseModel, Field

from tests.codegen.support import built

KEY = "dummy-key-1234"
BOOKS = 7
_BINARY = {"content": {"application/octet-stream": {"schema": {"format": "binary"}}}}


class Book(BaseModel):
    id: int | None = Field(None, json_schema_extra={"readOnly": True})
    title: str = Field(min_length=1, description="The title on the cover.")
    shelf: Literal["red", "green"] = "red"


class Shelf(BaseModel):
    items: list[Book]
    total: int


class Feed(BaseModel):
    books: list[Book]
    next_cursor: str | None


class Receipt(BaseModel):
    name: str
    sha256: str


def application():
    def authorised(key: Annotated[str, Depends(APIKeyHeader(name="X-Key"))]):
        if key != KEY:
            raise HTTPException(401, "Wrong key")

    app = FastAPI(title="Library", dependencies=[Depends(authorised)])
    books = [Book(id=n, title=f"Volume {n}") for n in range(1, BOOKS + 1)]
    books[2].title = "The Quiet Harbour"

    @app.get("/books")
    async def list_books(skip: int = 0, limit: int = 3) -> list[Book]:
        return books[skip : skip + limit]

    @app.get("/shelf")
    async def get_shelf(page: Annotated[int, Query(ge=1)] = 1, size: int = 3) -> Shelf:
        return Shelf(items=books[(page - 1) * size : page * size], total=len(books))

    @app.get("/feed")
    async def get_feed(cursor: str | None = None) -> Feed:
        end = int(cursor or 0) + 3
        return Feed(books=books[end - 3 : end], next_cursor=str(end) if books[end:] else None)

    @app.get("/linked", responses={200: {"headers": {"Link": {"schema": {"type": "string"}}}}})
    async def list_linked(request: Request, response: Response, since: int = 0) -> list[Book]:
        if books[since + 3 :]:
            url = request.url.include_query_params(since=since + 3)
            response.headers["link"] = f'<{url}>; rel="next"'
        return books[since : since + 3]

    @app.get("/books/{book_id}")
    async def get_book(book_id: int) -> Book:
        """Look up one book by its number."""
        if not 0 < book_id <= len(books):
            raise HTTPException(404, "No such book", headers={"x-books": str(len(books))})
        return books[book_id - 1]

    @app.post("/books", status_code=201)
    async def add_book(book: Book) -> Book:
        books.append(book.model_copy(update={"id": len(books) + 1}))
        return books[-1]

    @app.get("/authors/{name}")
    async def get_author(name: str) -> str:
        return name

    @app.get("/authors/{name}/address")
    async def get_address(name: str) -> str:
        return "private"

    @app.get("/lines")
    async def book_lines() -> AsyncIterable[Book]:
        for book in books:
            yield book

    @app.get("/events", response_class=EventSourceResponse)
    async def book_events() -> AsyncIterable[Book]:
        for book in books:
            yield book

    @app.get("/titles", response_class=EventSourceResponse)
    async def title_events() -> AsyncIterable[str]:
        yield 'A "title"\non two lines'

    @app.post("/scans")
    async def upload_scan(file: UploadFile, name: Annotated[str, Form()]) -> Receipt:
        digest = hashlib.sha256(await file.read()).hexdigest()
        return Receipt(name=f"{name}: {file.filename}", sha256=digest)

    @app.get("/scans/{size}", response_class=StreamingResponse, responses={200: _BINARY})
    async def download_scan(size: int):
        return Response(b"x" * size, media_type="application/octet-stream")

    return app


@asynccontextmanager
async def running():
    """Serve a new application, and give its address."""
    server = uvicorn.Server(uvicorn.Config(application(), log_config=None, lifespan="off"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = server.force_exit = True
            await serving


def generated_package(directory):
    """The package, with tools, for the document that a running application serves."""

    async def fetch():
        async with running() as url, aiohttp.ClientSession() as session:
            async with session.get(f"{url}/openapi.json") as reply:
                return await reply.json()

    return built(directory, asyncio.run(fetch()), "--tools")
