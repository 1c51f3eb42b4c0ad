"""Runs shop.py, after lingering where asyncio has a set of tasks that it is about to replace."""

import builtins
import importlib
import os
import runpy
import time

plain_import = builtins.__import__


def lingering_import(name, global_names=None, local_names=None, wanted=(), level=0):
    if name == "_asyncio" and "_register_task" in (wanted or ()):
        importlib.import_module("colorsys")  # A new module makes rec look at them all.
        for _ in range(20):
            time.sleep(0.005)
        print("lingered")
    return plain_import(name, global_names, local_names, wanted, level)


builtins.__import__ = lingering_import
runpy.run_path(os.path.join(os.path.dirname(__file__), "shop.py"))
