"""Takes the pictures in docs/images from a fresh demo: python benchmarks/screenshots.py"""

import argparse
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

ROOT = Path(__file__).resolve().parents[1]
FAILURE = "How much revenue did each sales channel bring in 2025?"
PAGES = {"overview": "", "cases": "cases/", "environments": "environments/"}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
WIDTH = 1280


@contextmanager
def demo(password: str) -> Iterator[str]:
    """Its address. It runs on recorded answers, whatever model the shell has set up."""
    own = ("ASSAY_", "OPENAI_", "DATABASE_URL")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    command = [sys.executable, str(ROOT / "manage.py"), "demo", "--port", "0", "--json"]
    with tempfile.TemporaryDirectory() as home:
        variables |= {"ASSAY_HOME": home, "ASSAY_ADMIN_PASSWORD": password, "ASSAY_WORKERS": "1"}
        with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                yield json.loads(server.stdout.readline())["url"]
            finally:
                server.terminate()


def take(page: Page, path: Path, height: int) -> None:
    page.set_viewport_size({"width": WIDTH, "height": height})
    page.mouse.move(0, 0)
    page.wait_for_load_state("networkidle")
    page.evaluate("document.fonts.ready")
    page.screenshot(path=path)
    print(f"{path}: {path.stat().st_size // 1024} KB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--into", type=Path, default=ROOT / "docs" / "images")
    folder, password = parser.parse_args().into, secrets.token_urlsafe()
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    with demo(password) as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(base_url=url, viewport={"width": WIDTH, "height": 760})
        page.goto("login/")
        page.get_by_label("Username").fill("admin")
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Log in").click()
        page.wait_for_url(url)
        for name, address in PAGES.items():
            page.goto(f"w/demo/{address}")
            take(page, folder / f"{name}.png", 750)
        page.goto("w/demo/")
        page.get_by_role("link", name=FAILURE).click()
        page.wait_for_url("**/results/**")
        take(page, folder / "result.png", 970)


if __name__ == "__main__":
    main()
