"""Known answer: `query_orders` waits longest, for the database on the port in DATABASE_PORT."""

import os
import socket
import time

from flask import Flask

app = Flask(__name__)


def query_orders():
    with socket.create_connection(("127.0.0.1", int(os.environ["DATABASE_PORT"]))) as database:
        return database.recv(100)  # planted


def check_session():
    time.sleep(0.03)


@app.get("/")
def orders():
    check_session()
    return {"rows": len(query_orders()), "total": sum(n * n for n in range(50000))}
