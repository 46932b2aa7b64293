"""Compiles CUDA source for the host, and launches it with the arguments that CuPy would get."""

import ctypes
import os
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

_ELEMENTS = {"float": "f4", "double": "f8", "int": "i4"}  # Any other pointer is to int64s.


class KernelFault(Exception):
    pass


def signatures(code):
    """Each kernel's parameters, as (type, name) pairs."""
    found = re.findall(r'extern "C" __global__ void\s+(\w+)\(([^)]*)\)', code)
    return {name: [_declared(each) for each in listed.split(",")] for name, listed in found}


def _declared(text):
    return tuple(text.replace("const ", "").split())


@cache
def _fields(code, struct):
    body = re.search(rf"^struct {struct} {{\n(.*?)^(?:}};)?$", code, re.M | re.S)[1]
    return [_declared(text) for text in re.findall(r"^  ([^/;]+);", body, re.M)]


@cache
def _library(code):
    header = Path(__file__).with_suffix(".hpp").read_text()
    entries = "".join(f"EMULATE({name})\n" for name in signatures(code))
    flags = [
        "-x",
        "c++",
        "-std=c++17",
        "-O1",
        "-shared",
        "-fPIC",
        "-U_FORTIFY_SOURCE",
        "-fno-strict-aliasing",
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernels.so")
        command = [os.environ.get("CXX", "c++"), *flags, "-", "-o", path]
        subprocess.run(command, input=header + code + entries, text=True, check=True)
        library = ctypes.CDLL(path)
    library.emulate.restype = ctypes.c_char_p
    return library


class Kernel:
    """`device` says how to run, and knows the type of the memory at each address."""

    def __init__(self, code, name, device):
        self._code, self._name, self._device = code, name, device
        self._parameters = signatures(code)[name]

    def __call__(self, grid, block, args, *, shared_mem=0):
        assert (type(grid), type(block), type(args)) == (tuple, tuple, tuple)
        values = [np.asarray(value) for value in args]
        for value, (kind, name) in zip(values, self._parameters, strict=True):
            self._check(value, kind, name)
        library, device = _library(self._code), self._device
        device.launches.append(self._name)
        error = library.emulate(
            getattr(library, f"emulated_{self._name}"),
            (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values)),
            *(*grid, *block, shared_mem, device.backwards, device.skipped_line),
        )
        if error:
            raise KernelFault(f"{self._name}: {error.decode()}")

    def _check(self, value, kind, name):
        """CuPy and the driver would pass wrong bytes on without a word."""
        where = f"{self._name}'s {kind} {name} got {value.dtype}"
        assert value.size == 1, where
        if kind.endswith("*"):
            assert value.dtype == np.uint64, where
            if value.item():
                element = self._device.dtype_at(value.item())
                assert kind == "void*" or element == _ELEMENTS.get(kind[:-1], "i8"), where
        elif kind in ("int64", "double"):
            assert value.dtype == kind, where
        else:
            fields = _fields(self._code, kind)
            assert value.dtype.names == tuple(field for _, field in fields), where
            for field_kind, field in fields:
                self._check(value[field], field_kind, field)
