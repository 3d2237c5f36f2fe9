"""Headless Chromium on local files, in a network namespace that leads nowhere."""

import html
import json
import re
import subprocess

# The pages allow no script, so the measuring is done from a page that frames them.
_FRAMES = """<!doctype html><meta charset="utf-8"><pre id="out"></pre>%s<script>
onload = () => out.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(f => {
  const page = f.contentDocument, all = [...page.querySelectorAll("*")];
  const box = each => each.getBoundingClientRect();
  const spills = (each, holder) =>
    box(each).left < box(holder).left - 1 || box(each).right > box(holder).right + 4;
  return {
    title: page.title,
    text: page.body.innerText,
    height: page.documentElement.scrollHeight,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    tags: [...new Set(all.map(each => each.localName))],
    attributes: [...new Set(all.flatMap(each => each.getAttributeNames()))],
    spilled: [...page.querySelectorAll("td .stop, .track i")]
      .filter(each => spills(each, each.parentElement)).length,
    bars: [...page.querySelectorAll(".track i")].map(each => [each.title, each.className,
      (box(each).left - box(each.parentElement).left) / box(each.parentElement).width,
      box(each).width / box(each.parentElement).width]),
  };
}));
</script>"""


def chromium(page, *options):
    home = page.parent / "chromium"
    home.mkdir(exist_ok=True)
    command = (
        *("unshare", "--net", "chromium", "--headless", "--no-sandbox", "--disable-gpu"),
        *("--disable-dev-shm-usage", "--disable-background-networking", "--no-first-run"),
        *(f"--user-data-dir={home}", *options, page.as_uri()),
    )
    env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(home)}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def measure(folder, views):
    """What Chromium makes of each `(name, width)`, where the page is NAME.html."""
    frames = "".join(f'<iframe src="{name}.html" width="{px}"></iframe>' for name, px in views)
    (holder := folder / "frames.html").write_text(_FRAMES % frames)
    dom = chromium(holder, "--allow-file-access-from-files", "--dump-dom")
    found = re.search(r'<pre id="out">(.+?)</pre>', dom, re.DOTALL)
    return dict(zip(views, json.loads(html.unescape(found[1])), strict=True))


def printed_pages(page):
    pdf = page.with_suffix(".pdf")
    chromium(page, f"--print-to-pdf={pdf}", "--no-pdf-header-footer")
    return len(re.findall(rb"/Type /Page\b", pdf.read_bytes()))
