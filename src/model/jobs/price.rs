//! What a model's tokens cost.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::documents::fields::{self, Fields};
use crate::model::{Usd, is_default};

/// No token is in two of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tokens {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// Written to a cache that lasts an hour, which Anthropic charges more for.
    pub cache_write_1h: u64,
    pub output: u64,
}

impl Tokens {
    pub fn total(self) -> u64 {
        self.prompt().saturating_add(self.output)
    }

    fn prompt(self) -> u64 {
        [self.input, self.cache_read, self.cache_write, self.cache_write_1h].into_iter().fold(0, u64::saturating_add)
    }

    pub fn combined(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self {
            input: combine(self.input, other.input),
            cache_read: combine(self.cache_read, other.cache_read),
            cache_write: combine(self.cache_write, other.cache_write),
            cache_write_1h: combine(self.cache_write_1h, other.cache_write_1h),
            output: combine(self.output, other.output),
        }
    }
}

/// Dollars for a million tokens. A missing `cache_write_1h` is `cache_write`, and any other missing rate is `input`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    pub input: Usd,
    pub output: Usd,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_read: Option<Usd>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_write: Option<Usd>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_write_1h: Option<Usd>,
}

impl Rates {
    fn read(fields: &mut Fields) -> Self {
        Self {
            input: fields.require("input", fields::dollars).unwrap_or_default(),
            output: fields.require("output", fields::dollars).unwrap_or_default(),
            cache_read: fields.take("cache_read", fields::dollars),
            cache_write: fields.take("cache_write", fields::dollars),
            cache_write_1h: fields.take("cache_write_1h", fields::dollars),
        }
    }

    pub fn cost_of(self, tokens: Tokens) -> Usd {
        let cache_write = self.cache_write.unwrap_or(self.input);
        let parts = [
            (tokens.input, self.input),
            (tokens.output, self.output),
            (tokens.cache_read, self.cache_read.unwrap_or(self.input)),
            (tokens.cache_write, cache_write),
            (tokens.cache_write_1h, self.cache_write_1h.unwrap_or(cache_write)),
        ];
        Usd::from(parts.iter().map(|(count, rate)| *count as f64 * f64::from(*rate) / 1e6).sum::<f64>())
    }
}

/// The rates for all the tokens of a call whose prompt, cached tokens included, is longer than `above_tokens`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LongContext {
    pub above_tokens: u64,
    #[serde(flatten)]
    pub rates: Rates,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Price {
    #[serde(flatten)]
    pub rates: Rates,
    #[serde(default, skip_serializing_if = "is_default")]
    pub long_context: Option<LongContext>,
}

impl Price {
    fn read(mut fields: Fields) -> Self {
        let (rates, path) = (Rates::read(&mut fields), fields.path.key("long_context"));
        let long_context = fields.raw("long_context").map(|value| {
            let mut tier = Fields::open("`long_context`", value, path, fields.problems);
            let above_tokens = tier.require("above_tokens", fields::whole(1)).unwrap_or_default();
            let rates = Rates::read(&mut tier);
            tier.refuse_rest();
            LongContext { above_tokens, rates }
        });
        fields.refuse_rest();
        Self { rates, long_context }
    }

    pub fn cost_of_call(self, tokens: Tokens) -> Usd {
        match self.long_context {
            Some(tier) if tokens.prompt() > tier.above_tokens => tier.rates.cost_of(tokens),
            _ => self.rates.cost_of(tokens),
        }
    }

    pub fn is_free(self) -> bool {
        let Rates { input, output, cache_read, cache_write, cache_write_1h } = self.rates;
        let mut rates = [Some(input), Some(output), cache_read, cache_write, cache_write_1h].into_iter().flatten();
        self.long_context.is_none() && rates.all(|rate| rate == Usd(0))
    }
}

/// By model. A name that ends in `*` stands for all that begin with the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Prices(BTreeMap<String, Price>);

impl Prices {
    pub fn read(config: &mut Fields) -> Self {
        let mut prices = BTreeMap::new();
        for (model, value) in config.take("prices", fields::object).unwrap_or_default() {
            let path = config.path.key("prices").key(&model);
            prices.insert(model, Price::read(Fields::open("a price", value, path, config.problems)));
        }
        Self(prices)
    }

    /// For a model that goes by all of `names`. An exact name wins, and then the longest pattern.
    pub fn for_model(&self, names: &[&str]) -> Option<Price> {
        let covers = |pattern: &str| {
            pattern.strip_suffix('*').is_some_and(|start| names.iter().any(|name| name.starts_with(start)))
        };
        let nearest = || self.0.iter().filter(|(pattern, _)| covers(pattern)).max_by_key(|(pattern, _)| pattern.len());
        names.iter().find_map(|name| self.0.get(*name)).or_else(|| Some(nearest()?.1)).copied()
    }
}
