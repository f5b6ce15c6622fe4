"""Runs a script on an HTML page in headless Chromium."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest


def probe_page(page, script, directory):
    """Append `script` to `page`, and return the JSON with which the script replaced the body."""
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    (directory / "page.html").write_text(page.replace("</body>", f"{script}</body>"), "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync dump-dom" + " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={directory / 'profile'}"]
    dom = subprocess.run([*command, (directory / "page.html").as_uri()], capture_output=True, check=True, timeout=120)
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dom.stdout.decode(), re.DOTALL)[1]))
