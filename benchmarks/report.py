"""Size of the report on 30,720 features, the time to write it, and how quickly it answers in Chromium."""

import shutil
import tempfile
import time
from pathlib import Path

from harness import load
from playwright.sync_api import sync_playwright

import scsign as ss

# Milliseconds until the frame after the one that shows the action.
TIMED = """async ([selector, text]) => {
  const [control, start] = [document.querySelector(selector), performance.now()];
  if (text === null) control.click();
  else Object.assign(control, { value: text }).dispatchEvent(new Event("input"));
  await new Promise((shown) => requestAnimationFrame(() => setTimeout(shown)));
  return performance.now() - start;
}"""

if __name__ == "__main__":
    adata = load("zeller_otu")
    ss.tl.sign_test(adata, "diagnosis", covariates=["age", "gender"])
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        file, start = Path(folder) / "report.html", time.perf_counter()
        ss.io.write_report(adata, file)
        print(f"Written in {time.perf_counter() - start:.1f} s, with its imports; {file.stat().st_size / 1e6:.1f} MB")

        page, start = (
            playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(),
            time.perf_counter(),
        )
        page.goto(file.as_uri())
        page.locator("tbody button").first.wait_for()
        print(f"Ready in {time.perf_counter() - start:.1f} s")
        keys = [page.evaluate(TIMED, ["[type=search]", "fusobacterium"[:end]]) for end in [*range(1, 14), 0]]
        print(f"A key in the search takes at most {max(keys):.0f} ms")
        sorts = [page.evaluate(TIMED, [f".results th:nth-child({column}) button", None]) for column in range(1, 9)]
        print(f"A sort takes at most {max(sorts):.0f} ms")
        print(f"A click on a feature takes {page.evaluate(TIMED, ['tbody button', None]):.0f} ms")
