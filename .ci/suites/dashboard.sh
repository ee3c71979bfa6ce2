#!/usr/bin/env bash
# Lints and type-checks ui/, then drives the dashboard in Chromium.
set -euo pipefail
source .ci/common.sh
need npm nodejs npm
need chromium chromium fonts-dejavu-core

cargo build --locked --bin aos
cd ui
npm ci --no-audit --no-fund
npm run lint
npm test
