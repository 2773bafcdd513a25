import json
import os
import re
import shutil
import subprocess
from html import unescape

import pytest

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = [
    *("--headless", "--no-first-run", "--enable-unsafe-swiftshader", "--use-angle=swiftshader", "--disable-quic"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    "--window-size=500,900",  # the narrowest that it allows
]
# It acts as a reader would, and leaves what it saw in the title.
READER = """<script>
addEventListener("load", () => setTimeout(async () => {
  const seen = {};
  const vectors = () => [...document.querySelectorAll("#members tbody tr")].map((row) => +row.cells[1].textContent);
  const heading = document.querySelectorAll("#members th button")[1];
  seen.unsorted = vectors();
  const frame = document.getElementById("members").parentElement;
  frame.style.maxHeight = "8rem";
  frame.scrollTop = 60;
  seen.scrolled = [frame.scrollTop];
  heading.click();
  seen.scrolled.push(frame.scrollTop);
  seen.parts = [...document.querySelectorAll("nav a")].map((link) => document.querySelector(link.hash).textContent);
  seen.sorted = vectors();
  heading.click();
  seen.reversed = vectors();

  const wheel = new WheelEvent("wheel", { deltaY: 100, bubbles: true, cancelable: true });
  seen.wheelScrolls = document.querySelector("#front #scene canvas").dispatchEvent(wheel);
  seen.buttons = [...document.querySelectorAll("#front .modebar-btn")].map((button) => button.dataset.title);
  seen.picked = document.getElementById("picked").textContent;
  seen.fetching = await fetch("data:,").then(() => "allowed", () => "refused");

  const cells = [...document.querySelectorAll("th, td")].filter((cell) => cell.offsetParent && cell.textContent.trim());
  seen.cutCells = cells.filter((cell) => cell.scrollWidth > cell.clientWidth + 1).map((cell) => cell.textContent);
  seen.cutTables = [...document.querySelectorAll("table")].filter((table) => table.scrollWidth > innerWidth).length;
  seen.overflow = document.body.scrollWidth - document.body.clientWidth;
  document.title = JSON.stringify(seen);
}, 500));
</script>"""


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_the_report_sorts_scrolls_fits_a_phone_and_shares_nothing(hard_run, tmp_path):
    page = tmp_path / "report.html"
    page.write_text((hard_run / "report.html").read_text() + READER)
    command = [BROWSER, *FLAGS, f"--user-data-dir={tmp_path / 'profile'}", "--virtual-time-budget=5000", "--dump-dom"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # Chromium refuses root otherwise
        command.append("--no-sandbox")
    shown = subprocess.run([*command, page.as_uri()], capture_output=True, text=True, check=True, timeout=600).stdout
    seen = json.loads(unescape(re.search("<title>(.*?)</title>", shown)[1]))

    assert seen["sorted"] == sorted(seen["unsorted"]) == seen["reversed"][::-1] != seen["reversed"]
    assert seen["scrolled"] == [60, 0] and "Thresholds" in seen["parts"]
    assert seen["wheelScrolls"]
    assert seen["buttons"] and not re.search("share|cloud|studio", " ".join(seen["buttons"]), re.I)
    assert "again.npz" in seen["picked"]
    assert seen["fetching"] == "refused"
    assert (seen["overflow"], seen["cutCells"], seen["cutTables"]) == (0, [], 0)
