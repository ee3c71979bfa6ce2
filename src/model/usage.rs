//! What an agent CLI tells us about a run, and what its tokens cost.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::fields::{self, Fields};
use super::{Usd, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub session: Option<String>,
    /// The tools that it asked for and was refused.
    #[serde(skip_serializing_if = "is_default")]
    pub denied: Vec<String>,
}

/// No token is in two of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tokens {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl Tokens {
    pub fn total(self) -> u64 {
        [self.input, self.cache_read, self.cache_write, self.output].into_iter().fold(0, u64::saturating_add)
    }

    pub fn combined(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self {
            input: combine(self.input, other.input),
            cache_read: combine(self.cache_read, other.cache_read),
            cache_write: combine(self.cache_write, other.cache_write),
            output: combine(self.output, other.output),
        }
    }
}

/// For a million tokens. A cache price that is not given is that of `input`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub input: Usd,
    pub output: Usd,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_read: Option<Usd>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_write: Option<Usd>,
}

impl Price {
    pub fn of(self, tokens: Tokens) -> Usd {
        let parts = [
            (tokens.input, self.input),
            (tokens.output, self.output),
            (tokens.cache_read, self.cache_read.unwrap_or(self.input)),
            (tokens.cache_write, self.cache_write.unwrap_or(self.input)),
        ];
        Usd::from(parts.iter().map(|(count, price)| *count as f64 * f64::from(*price) / 1e6).sum::<f64>())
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
            let mut fields = Fields::open("a price", value, path, config.problems);
            let price = Price {
                input: fields.require("input", fields::dollars).unwrap_or_default(),
                output: fields.require("output", fields::dollars).unwrap_or_default(),
                cache_read: fields.take("cache_read", fields::dollars),
                cache_write: fields.take("cache_write", fields::dollars),
            };
            fields.refuse_rest();
            prices.insert(model, price);
        }
        Self(prices)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn for_model(&self, model: &str) -> Option<Price> {
        let covers = |name: &str| name.strip_suffix('*').is_some_and(|start| model.starts_with(start));
        let nearest = || self.0.iter().filter(|(name, _)| covers(name)).max_by_key(|(name, _)| name.len());
        self.0.get(model).or_else(|| Some(nearest()?.1)).copied()
    }
}
