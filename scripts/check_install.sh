#!/usr/bin/env bash
# Installs the committed tree as a wheel and by git URL, outside the checkout, and uses each.
set -euo pipefail
repo=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"${PYTHON:-python3}" -m venv wheel
"${PYTHON:-python3}" -m venv git
wheel/bin/pip wheel --quiet --no-deps --wheel-dir dist "git+file://localhost$repo"

for how in wheel git; do
    source="git+file://localhost$repo"
    [ "$how" = git ] || source="file://$(echo "$work"/dist/toolwire-*.whl)"

    "$how/bin/pip" install --quiet "toolwire @ $source"
    "$how/bin/toolwire" demo | grep "Done. Model calls: 2"
    # Without an extra, the message must say what to install.
    ("$how/bin/toolwire-codegen" generate 2>&1 || true) | grep -o "toolwire\[codegen\]"
    ("$how/bin/toolwire" check --mcp true 2>&1 || true) | grep -o "toolwire\[mcp\]"
    ("$how/bin/python" -c "import toolwire.otel" 2>&1 || true) | grep -o "toolwire\[otel\]"

    "$how/bin/pip" install --quiet "toolwire[codegen] @ $source"
    "$how/bin/toolwire-codegen" generate "$repo/schemas/openai-responses.yaml" --out "from_$how"
    "$how/bin/python" -c "from from_$how import Client; assert Client.create_response"
    echo "The $how install works."
done
