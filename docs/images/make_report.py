"""Remakes report.png from the demo. Needs Chromium on PATH and the `browser` extra."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import evalstore
from evalstore_cli.main import run

PICTURE = Path(__file__).with_name("report.png")
WIDTH = 1150


def screenshot(page_file: Path) -> bytes:
    """From the top of the page to the end of the history chart."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 900}, device_scale_factor=1.25, offline=True)
        page.goto(page_file.as_uri())
        bottom = page.locator(".card:has(.chart)").first.evaluate("card => card.getBoundingClientRect().bottom")
        return page.screenshot(full_page=True, clip={"x": 0, "y": 0, "width": WIDTH, "height": bottom + 14})


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        store, page_file = Path(folder, "demo.duckdb"), Path(folder, "report.html")
        if status := run(["demo", "--db", str(store), "--format", "json"]):
            raise SystemExit(status)
        evalstore.open(store).report("demo-exam", output=page_file, metric=["accuracy", "log_loss", "ece"])
        Image.open(io.BytesIO(screenshot(page_file))).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
