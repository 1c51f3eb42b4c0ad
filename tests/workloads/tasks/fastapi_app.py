"""Known answer: `fetch_rates` is the slow await. Workers that wait for jobs are no finding."""

import asyncio
import contextlib

from fastapi import FastAPI


async def mailer(jobs):
    while True:
        await jobs.get()


@contextlib.asynccontextmanager
async def lifespan(app):
    app.state.workers = [asyncio.create_task(mailer(asyncio.Queue())) for _ in range(20)]
    yield


app = FastAPI(lifespan=lifespan)


async def fetch_rates():
    await asyncio.sleep(0.4)  # planted


async def fetch_user():
    await asyncio.sleep(0.03)


@app.get("/")
async def checkout():
    await asyncio.gather(fetch_user(), fetch_rates())
    return {"total": sum(n * n for n in range(50000))}
