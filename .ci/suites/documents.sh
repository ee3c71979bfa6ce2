#!/usr/bin/env bash
# Gives `aos graph` and `aos report` hostile titles, and has Graphviz, Mermaid and cmark-gfm read the results.
# Each must show every title as the text that it is.
set -euo pipefail
source .ci/common.sh
need dot graphviz
need cmark-gfm cmark-gfm
need chromium chromium
need npm npm
need python3 python3
cargo build --locked --bin aos
aos=$(realpath "${CARGO_TARGET_DIR:-target}/debug/aos")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
npm pack --silent mermaid@13.0.0 | xargs -I{} tar -xzf {} package/dist/mermaid.min.js

cat >titles.txt <<'TITLES'
"]; evil -> x; y [label="
") --> evil("
<img src=x onerror=alert(1)> &lt; &#60; #60;
\N \G \l trailing \
**bold** _it_ ~~gone~~ [a](http://b.test)
www.b.test http://b.test ![i](j)
a | b \| c ` d
``two`` $$x^2$$ fa:fa-car
%%{init: {}}%% style a:#f00; classDef
turn the direction TB now
- end; 1. 日本語 🎉
TITLES
python3 - >plan.toml <<'PYTHON'
import json

print("title = 'A \"goal\" <b> \\'\nbudget = { max_ticks = 9 }")
for n, title in enumerate(open("titles.txt", encoding="utf-8").read().splitlines()):
    print(f"[tasks.t{n}]\ntitle = {json.dumps(title, ensure_ascii=False)}\ncommand = 'true | true'")
    print(f"depends_on = ['t{n - 1}']\napproval = 'before'" if n else "")
PYTHON
HOME=$scratch "$aos" run plan.toml --exit-when idle >/dev/null 2>&1 || [ $? = 3 ]

"$aos" graph --format dot | dot -Tsvg >dot.html
"$aos" report | cmark-gfm --unsafe -e table -e autolink -e strikethrough >report.html
{
    echo '<meta charset="utf-8"><pre class="mermaid">'
    "$aos" graph | sed 's/&/\&amp;/g; s/</\&lt;/g'
    echo '</pre><script src="package/dist/mermaid.min.js"></script>'
} >page.html
as_root=()
[ "$(id -u)" != 0 ] || as_root=(--no-sandbox)
chromium --headless "${as_root[@]}" --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --user-data-dir="$scratch/profile" --virtual-time-budget=60000 \
    --dump-dom "file://$scratch/page.html" >mermaid.html 2>/dev/null

python3 - <<'PYTHON'
import html, re

titles = open("titles.txt", encoding="utf-8").read().splitlines()
# What each renderer makes one of for a task, and how many more it makes for the legend or the table's head.
for name, item, others in [("dot", 'class="node"', 1), ("mermaid", 'class="node ', 4), ("report", "<tr>", 1)]:
    page = open(f"{name}.html", encoding="utf-8").read()
    # Wrapping a label drops spaces.
    text = re.sub(r"[\s\u200b]", "", html.unescape(re.sub(r"<[^>]*>", "", page)))
    missing = [title for title in titles if title.replace(" ", "") not in text]
    assert not missing, (name, missing)
    assert page.count(item) == len(titles) + others, (name, page.count(item))
    assert not re.search(r"<(img|a|i|em|del|math)[ >]", page), name
PYTHON
echo 'Graphviz, Mermaid and cmark-gfm show every title as text.'
