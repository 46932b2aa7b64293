import re

import pytest

from priorshift.backend.cuda import runtime
from tests.backend.cuda import compilers
from tests.backend.cuda.emulator import signatures


def kernels_in(stem):
    names = set(signatures(runtime.source(stem)))
    assert len(names) == runtime.source(stem).count("__global__") > 0
    return names


def test_the_sources_are_found():
    assert {"histogram", "kde", "mixture", "soft_histogram"} <= set(compilers.STEMS)


@pytest.mark.skipif(not compilers.find_nvcc(), reason="needs nvcc: see docs/contributing.md")
@pytest.mark.parametrize("stem", compilers.STEMS)
def test_each_file_compiles_alone_and_emits_its_kernels(stem, tmp_path):
    ptx = compilers.ptx_from_nvcc(stem, tmp_path)
    assert set(re.findall(r"\.entry (\w+)", ptx)) == kernels_in(stem)
    if stem in ("histogram", "scores", "sums"):  # They rank scores, however small.
        assert "cvt.ftz.f64.f32" not in ptx


@pytest.mark.skipif(not compilers.find_nvrtc(), reason="needs NVRTC: see docs/contributing.md")
@pytest.mark.parametrize("architecture", compilers.ARCHITECTURES)
@pytest.mark.parametrize("stem", compilers.STEMS)
def test_each_kernel_compiles_as_cupy_would_and_spills_nothing(stem, architecture):
    usage = compilers.usage_from_nvrtc(stem, architecture)
    assert {name: used.local_bytes for name, used in usage.items()} == dict.fromkeys(
        kernels_in(stem), 0
    )
