//! Finds a model's price: the user's own, or else that of the table which we ship. An unknown model gets a deliberately
//! high, cautious price, so that a budget is not overspent.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::model::{LongContext, Price, Prices, Rates, Usd};

/// `refresh.py` writes the file.
static TABLE: LazyLock<Table> =
    LazyLock::new(|| serde_json::from_str(include_str!("table.json")).expect("the price table parses"));

#[derive(Deserialize)]
struct Table {
    date: String,
    prices: Prices,
}

const fn cents(cents: u64) -> Usd {
    Usd(cents * 10_000)
}

/// Rates from prices in cents for a million tokens.
const fn cautious_rates(input_cents: u64, output_cents: u64) -> Rates {
    Rates {
        input: cents(input_cents),
        output: cents(output_cents),
        cache_read: Some(cents(input_cents / 10)),
        cache_write: Some(cents(input_cents * 5 / 4)),
        cache_write_1h: Some(cents(input_cents * 2)),
    }
}

/// The price of an unknown model. It matches the most expensive models that are sold for everyday coding.
const CAUTIOUS: Price = Price {
    rates: cautious_rates(1000, 5000),
    long_context: Some(LongContext { above_tokens: 200_000, rates: cautious_rates(2000, 7500) }),
};

/// The day on which the shipped table was made.
pub fn table_date() -> &'static str {
    &TABLE.date
}

/// `None` for a model that neither the user's `prices` nor our table has.
pub fn known_price(user_prices: &Prices, model: &str) -> Option<Price> {
    let without_provider = model.rsplit('/').next().unwrap_or(model);
    let lowercase = without_provider.to_lowercase();
    let dated = without_platform_affixes(&lowercase);
    let names = [model, without_provider, dated, without_date(dated)];
    user_prices.for_model(&names).or_else(|| TABLE.prices.for_model(&names))
}

pub fn price(user_prices: &Prices, model: &str) -> Price {
    known_price(user_prices, model).unwrap_or(CAUTIOUS)
}

/// Removes what platforms add to a name: `[1m]` in Claude Code, `@20250929` on Vertex AI, and `us.anthropic.` and
/// `-v1:0` on Bedrock.
fn without_platform_affixes(model: &str) -> &str {
    let model = model.split(['[', '@']).next().unwrap_or(model);
    match model.split_once("anthropic.") {
        Some((_, name)) => name.rsplit_once("-v").map_or(name, |(name, _)| name),
        None => model,
    }
}

/// Drops `-20250929` or `-2025-09-29`. No other ending is dropped, since `-pro` may cost six times as much.
fn without_date(model: &str) -> &str {
    let is_date = |rest: &str| {
        rest.replace('-', "").len() == "YYMMDD".len() && rest.chars().all(|c| c == '-' || c.is_ascii_digit())
    };
    let mut starts = model.match_indices("-20").map(|(at, _)| at);
    starts.find(|at| is_date(&model[at + "-20".len()..])).map_or(model, |at| &model[..at])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_model_is_found_under_each_name_that_a_cli_gives_it() {
        let known = |model| known_price(&Prices::default(), model);
        assert!(known("claude-sonnet-4-5").is_some());
        for name in [
            "anthropic/claude-sonnet-4-5",
            "claude-sonnet-4-5-20250929",
            "claude-sonnet-4-5@20250929",
            "claude-sonnet-4-5[1m]",
            "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "openrouter/anthropic/Claude-Sonnet-4.5",
        ] {
            assert_eq!(known(name), known("claude-sonnet-4-5"), "{name}");
        }
        assert_eq!(known("gpt-6.3-astra-2026-12-01"), known("gpt-6.3-astra"));
        for name in ["", "gpt-5-ultra", "claude-sonnet-4-5-9", "é-20é", "ollama/my-model"] {
            assert_eq!(known(name), None, "{name}");
        }
    }

    #[test]
    fn the_users_prices_win_over_the_table() {
        let user_prices = json!({"*": {"input": 1, "output": 1}, "gpt-*": {"input": 2, "output": 2}, "ollama/*": {"input": 0, "output": 0}});
        let user_prices: Prices = serde_json::from_value(user_prices).unwrap();
        let input = |model| f64::from(price(&user_prices, model).rates.input);
        assert_eq!(["gemini-2.5-flash", "openai/gpt-5", "ollama/gpt-5"].map(input), [1.0, 2.0, 0.0]);
    }

    #[test]
    fn no_cli_picks_a_model_that_costs_more_than_the_cautious_price() {
        for model in ["claude-opus-5-6", "gpt-6.3-astra", "gemini-2.5-pro"] {
            let rates = known_price(&Prices::default(), model).unwrap().rates;
            assert!(rates.input <= CAUTIOUS.rates.input && rates.output <= CAUTIOUS.rates.output, "{model}");
        }
    }
}
