"""SQLAlchemy's async engine, which runs its plain code in greenlets.

Known answer: `report` waits for a slow query, inside the plain function `slow_totals`.
"""

import asyncio
import time

import sqlalchemy
from sqlalchemy.ext.asyncio import create_async_engine


def slow_totals(connection):
    return connection.execute(sqlalchemy.text("SELECT pause(0.3)")).all()


async def report():
    engine = create_async_engine("sqlite+aiosqlite://")

    @sqlalchemy.event.listens_for(engine.sync_engine, "connect")
    def add_pause(connection, _):
        connection.create_function("pause", 1, time.sleep)

    async with engine.connect() as connection:
        for _ in range(3):
            await connection.run_sync(slow_totals)
    await engine.dispose()


asyncio.run(report())
