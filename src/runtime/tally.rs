//! Adds up a run's usage from two accounts of it: call by call, and the totals that the CLI states.
//! Either may be partial, so the larger one counts.

use std::collections::HashMap;

use crate::model::{Prices, Spend, Tokens, Usd};

#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub model: Option<String>,
    pub tokens: Tokens,
    /// The CLI's own figure.
    pub usd: Option<Usd>,
}

#[derive(Default)]
pub struct Tally {
    calls: HashMap<String, Usage>,
    /// The session's totals, by model: now, and before this run took it up.
    totals: Vec<Usage>,
    earlier: Vec<Usage>,
}

fn sum<'a>(usages: impl IntoIterator<Item = &'a Usage>) -> u64 {
    usages.into_iter().map(|usage| usage.tokens.total()).fold(0, u64::saturating_add)
}

impl Tally {
    /// A call may be told of many times, with its output growing.
    pub fn call(&mut self, id: &str, usage: Usage) {
        let known = self.calls.entry(id.to_owned()).or_default();
        *known = Usage { tokens: known.tokens.combined(usage.tokens, u64::max), ..usage };
    }

    /// Totals replace each other, and never add up.
    pub fn state(&mut self, totals: Vec<Usage>, is_earlier: bool) {
        let known = if is_earlier { &mut self.earlier } else { &mut self.totals };
        if sum(&totals) >= sum(&*known) {
            *known = totals;
        }
    }

    /// `total`, less what `part` holds for the same model.
    pub fn less(total: &[Usage], part: &[Usage]) -> Vec<Usage> {
        let less = |usage: &Usage| {
            let other = part.iter().find(|other| other.model == usage.model).cloned().unwrap_or_default();
            Usage {
                model: usage.model.clone(),
                tokens: usage.tokens.combined(other.tokens, u64::saturating_sub),
                usd: usage.usd.map(|usd| Usd(usd.0.saturating_sub(other.usd.unwrap_or_default().0))),
            }
        };
        total.iter().map(less).collect()
    }

    /// `model` is that of any usage that names none.
    pub fn spend(&self, prices: &Prices, model: Option<&str>) -> Spend {
        let stated = Self::less(&self.totals, &self.earlier);
        let from_totals = priced(stated.iter(), prices, model);
        if sum(&stated) >= sum(self.calls.values()) {
            return from_totals;
        }
        let from_calls = priced(self.calls.values(), prices, model);
        if from_totals.usd > from_calls.usd {
            Spend { usd: from_totals.usd, estimated: true, ..from_calls }
        } else {
            from_calls
        }
    }
}

fn priced<'a>(usages: impl Iterator<Item = &'a Usage>, prices: &Prices, model: Option<&str>) -> Spend {
    let one = |usage: &Usage| {
        let price = || prices.for_model(usage.model.as_deref().or(model).unwrap_or_default());
        let usd = usage.usd.or_else(|| Some(price()?.of(usage.tokens)));
        Spend { usd, tokens: Some(usage.tokens.total()), estimated: usage.usd.is_none() }
    };
    let all = usages.filter(|usage| usage.tokens.total() > 0).map(one).fold(Spend::default(), Spend::plus);
    Spend { estimated: all.estimated && all.usd.is_some(), ..all }
}
