"""A zoo's API in FastAPI, for `live.py`."""

import threading
from typing import Annotated, Literal

import uvicorn
from fastapi import Body, FastAPI, Form, Header, HTTPException, Request, Response, UploadFile
from fastapi.responses import JSONResponse
from pydantic import BaseModel

VERSION_2 = "application/vnd.zoo.v2+json"
app = FastAPI(generate_unique_id_function=lambda route: route.name)
animals, revisions, files, censuses = [], [], {}, []


class Animal(BaseModel):
    name: str


class Fish(Animal):
    kind: Literal["fish"]


class Bird(Animal):
    kind: Literal["bird"]
    wingspan: float
    ring: str | None = None


class Version2(JSONResponse):
    media_type = VERSION_2


@app.post("/animals", status_code=201)
def add(animal: Annotated[Fish | Bird, Body(discriminator="kind")], response: Response) -> Fish | Bird:
    animals.append(animal)
    revisions.append(1)
    response.headers["Location"] = f"/animals/{len(animals) - 1}"
    return animal


@app.get("/animals")
def page(request: Request, response: Response, after: str = "0x0") -> list[str]:
    start = int(after, 16)
    if start + 2 < len(animals):
        response.headers["Link"] = f'<{request.url.include_query_params(after=hex(start + 2))}>; rel="next"'
    return [animal.name for animal in animals[start : start + 2]]


@app.get("/animals/{number}")
def read(number: int, response: Response) -> Fish | Bird:
    response.headers["ETag"] = f'"r{revisions[number]}"'
    return animals[number]


@app.patch("/animals/{number}", status_code=204)
def rename(number: int, change: Animal, if_match: Annotated[str, Header()]):
    if if_match != f'"r{revisions[number]}"':
        raise HTTPException(412, "it has changed")
    animals[number].name = change.name
    revisions[number] += 1


@app.post("/files", status_code=204)
async def upload(file: UploadFile, caption: Annotated[str, Form()], more: list[UploadFile] | None = None):
    for each in [file, *(more or [])]:
        files[each.filename] = (await each.read(), each.content_type, caption)


@app.get("/files/{name}", response_class=Response, responses={200: {"content": {"image/png": {}}}})
def download(name: str):
    return Response(files[name][0], media_type=files[name][1])


@app.get("/census", response_class=Version2)
def census(request: Request) -> dict[str, int]:
    censuses.append(2 if request.headers["accept"].startswith(VERSION_2) else 1)
    return {"version": censuses[-1]}


def document():
    return app.openapi()


def serve(listener):
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()
