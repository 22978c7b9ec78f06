import os
import shutil
import subprocess
import sys
from pathlib import Path

import scsign


def test_a_change_in_an_inlined_kernel_renews_the_cache(tmp_path):
    folder = tmp_path / "scsign" / "_kernels"
    folder.mkdir(parents=True)
    shutil.copy(Path(scsign.__file__).parent / "_kernels" / "jit.py", folder)
    for package in folder, folder.parent:
        (package / "__init__.py").touch()
    head = "from scsign._kernels.jit import kernel\n"
    (folder / "outer.py").write_text(f"{head}from .inner import inner\n@kernel\ndef outer(): return 2 * inner()\n")

    def value_and_cache_hits(inner):
        (folder / "inner.py").write_text(f"{head}@kernel\ndef inner(): return {inner}\n")
        code = "from scsign._kernels.outer import outer; print(outer(), len(outer.stats.cache_hits))"
        variables = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": ""}
        return subprocess.check_output([sys.executable, "-B", "-c", code], env=variables, text=True).split()

    assert [value_and_cache_hits(inner) for inner in (1, 1, 21)] == [["2", "0"], ["2", "1"], ["42", "0"]]
