"""Deadlocks as a server might: two requests take two locks in opposite orders."""

import os
import threading

accounts, audit_log = threading.Lock(), threading.Lock()
both_have_begun = threading.Barrier(3)


def save() -> None:
    with accounts:
        both_have_begun.wait()
        with audit_log:
            pass


def report() -> None:
    with audit_log:
        both_have_begun.wait()
        with accounts:
            pass


def show_balance() -> None:
    with accounts:
        pass


def main() -> None:
    for number, handler in enumerate([save, report, show_balance, show_balance, show_balance]):
        if number == 2:
            both_have_begun.wait()
        threading.Thread(target=handler, name=f"request-{number}", daemon=True).start()
    print("stuck as process", os.getpid(), flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    main()
