"""Writes table.json and LICENSE beside this file, from the installed release of genai-prices.

python3 -m venv target/prices && target/prices/bin/pip install --upgrade genai-prices
target/prices/bin/python src/runtime/prices/refresh.py
"""

import datetime
import importlib
import importlib.metadata
import json
from pathlib import Path
from typing import Any

PACKAGE = "genai-prices"
# The makers of models. Where two list the same name, the first wins.
PROVIDERS = ["anthropic", "openai", "google", "x-ai", "deepseek", "mistral", "moonshotai", "zai", "minimax"]
RATES = ["input", "output", "cache_read", "cache_write", "cache_write_1h"]
HERE = Path(__file__).resolve().parent


def names_in(clause: Any) -> list[str]:
    """The names that a match spells out. Each is kept as an exact name, since a prefix also covers dearer models."""
    inner = getattr(clause, "or_", None) or getattr(clause, "and_", [])
    own = [getattr(clause, key, None) for key in ("equals", "starts_with", "contains")]
    return [name for name in own if name] + [name for each in inner for name in names_in(each)]


def prices_from(model: Any, today: datetime.date) -> list[Any]:
    """Today's price, those announced for later, and those for some hours of the day."""
    if not isinstance(model.prices, list):
        return [model.prices]
    current, others = model.prices[0].prices, []
    for each in model.prices:
        start = getattr(each.constraint, "start_date", None)
        if each.constraint is None or (start is not None and start <= today):
            current = each.prices
        else:
            others.append(each.prices)
    return [current, *others]


def entry(prices: list[Any]) -> dict[str, Any]:
    """The highest of each rate, so that a cap errs on the safe side."""
    usual: dict[str, Any] = {}
    long: dict[str, float] = {}
    thresholds = []
    for price in prices:
        for key in RATES:
            rate = getattr(price, f"{key}_mtok", None)
            if rate is None:
                continue
            base, tiers = float(getattr(rate, "base", rate)), getattr(rate, "tiers", [])
            usual[key] = max(usual.get(key, 0), base)
            long[key] = max(long.get(key, 0), base, *(float(tier.price) for tier in tiers))
            thresholds += [tier.start for tier in tiers]
    if thresholds:
        usual["long_context"] = {"above_tokens": min(thresholds)} | long
    return usual


def main() -> None:
    today = datetime.datetime.now(datetime.UTC).date()
    providers = {provider.id: provider for provider in importlib.import_module("genai_prices.data").providers}
    table: dict[str, Any] = {}
    for provider in PROVIDERS:
        for model in providers[provider].models:
            price = entry(prices_from(model, today))
            # A model that is listed at nothing is left unknown. Only its user can say that it is free.
            if price.get("input") and price.get("output"):
                for name in [model.id, *names_in(model.match)]:
                    if "/" not in name and name[-1].isalnum():
                        table.setdefault(name.lower(), price)

    package = importlib.metadata.distribution(PACKAGE)
    source = f"{PACKAGE} {package.version}, https://github.com/pydantic/genai-prices"
    head = f'"source": "{source}",\n"license": "MIT",\n"date": "{today}",'
    rows = ",\n".join(f"{json.dumps(name)}: {json.dumps(table[name], separators=(',', ':'))}" for name in sorted(table))
    (HERE / "table.json").write_text(f'{{\n{head}\n"prices": {{\n{rows}\n}}\n}}\n')
    (HERE / "LICENSE").write_text(package.read_text("licenses/LICENSE") or "")
    print(f"{len(table)} names from {source}")


if __name__ == "__main__":
    main()
