#!/usr/bin/env bash
# Sends spans over TLS and through proxies, to servers on loopback with certificates that openssl makes.
set -euo pipefail
source .ci/common.sh
need openssl openssl

lint_python tests/traces

cargo build --locked --bin aos
AOS_BINARY=$(realpath "${CARGO_TARGET_DIR:-target}/debug/aos") python3 -B tests/traces/transport.py
