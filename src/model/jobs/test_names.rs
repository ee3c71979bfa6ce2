//! A set of tests' names in a bounded form, for comparing two runs of a suite without storing every name.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest, Sha256};

/// At eight hex digits each, the hashes take no more room in the log than the end of a job's output does.
const MAX_HASHES: usize = 512;

/// Holds a 32-bit hash of each name. A larger set keeps only its smallest hashes. Two runs then sample the same tests,
/// so they can still be compared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestNames {
    count: u32,
    /// The sum of all hashes, those that were not kept too.
    sum: u32,
    /// In ascending order. A name that several tests have is there once for each.
    #[serde(serialize_with = "write_hex", deserialize_with = "read_hex")]
    hashes: Vec<u32>,
}

impl TestNames {
    pub fn insert(&mut self, name: &str) {
        let hash = hash_of(name);
        self.count = self.count.saturating_add(1);
        self.sum = self.sum.wrapping_add(hash);
        self.keep(hash);
    }

    /// Adds all the names of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.sum = self.sum.wrapping_add(other.sum);
        other.hashes.iter().for_each(|hash| self.keep(*hash));
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    /// Whether the set has this name. It is `None` if the name is outside the sample of a large set.
    pub fn contains(&self, name: &str) -> Option<bool> {
        let hash = hash_of(name);
        if self.hashes.binary_search(&hash).is_ok() { Some(true) } else { self.covers(hash).then_some(false) }
    }

    /// How many of these names `other` lacks. For large sets it is a lower bound.
    pub fn count_missing_from(&self, other: &Self) -> u32 {
        let mut missing = 0;
        for same in self.hashes.chunk_by(|a, b| a == b).filter(|same| other.covers(same[0])) {
            let from_first = &other.hashes[other.hashes.partition_point(|hash| *hash < same[0])..];
            let in_other = from_first.partition_point(|hash| *hash == same[0]);
            missing += same.len().saturating_sub(in_other) as u32;
        }
        let was_one_replaced = self.count == other.count && self.sum != other.sum;
        missing.max(self.count.saturating_sub(other.count)).max(u32::from(was_one_replaced))
    }

    /// Whether every name with this hash would have been kept.
    fn covers(&self, hash: u32) -> bool {
        self.hashes.len() == self.count as usize || self.hashes.last().is_some_and(|largest| hash < *largest)
    }

    fn keep(&mut self, hash: u32) {
        let place = self.hashes.partition_point(|kept| *kept <= hash);
        if place < MAX_HASHES {
            self.hashes.insert(place, hash);
            self.hashes.truncate(MAX_HASHES);
        }
    }
}

impl<T: AsRef<str>> FromIterator<T> for TestNames {
    fn from_iter<I: IntoIterator<Item = T>>(names: I) -> Self {
        let mut set = Self::default();
        names.into_iter().for_each(|name| set.insert(name.as_ref()));
        set
    }
}

fn hash_of(name: &str) -> u32 {
    let digest = Sha256::digest(name);
    u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]])
}

fn write_hex<S: Serializer>(hashes: &[u32], serializer: S) -> Result<S::Ok, S::Error> {
    let bytes: Vec<u8> = hashes.iter().flat_map(|hash| hash.to_be_bytes()).collect();
    serializer.serialize_str(&hex::encode(bytes))
}

fn read_hex<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u32>, D::Error> {
    let bytes = hex::decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)?;
    Ok(bytes.as_chunks().0.iter().map(|hash| u32::from_be_bytes(*hash)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(numbers: impl Iterator<Item = u32>) -> TestNames {
        numbers.map(|number| format!("test_{number}")).collect()
    }

    #[test]
    fn a_small_set_is_exact() {
        let (before, after) =
            (TestNames::from_iter(["a", "b", "b", "c"]), TestNames::from_iter(["b", "c", "d", "e", "f"]));
        assert_eq!((before.contains("a"), after.contains("a")), (Some(true), Some(false)));
        assert_eq!((before.count_missing_from(&after), after.count_missing_from(&before)), (2, 3));
    }

    #[test]
    fn a_large_set_stays_small_and_still_shows_what_is_missing() {
        let before = numbered(0..20_000);
        let text = serde_json::to_string(&before).unwrap();
        assert!(text.len() < 4200, "{} bytes", text.len());
        assert_eq!(serde_json::from_str::<TestNames>(&text).unwrap(), before);
        assert_eq!(before.count_missing_from(&numbered(0..20_500)), 0);
        assert_eq!(before.count_missing_from(&numbered(3..20_000)), 3);
        assert_eq!(before.count_missing_from(&numbered(1..20_001)), 1);
        assert!(before.count_missing_from(&numbered(1000..22_000)) > 0);
        assert!((0..20_000).all(|number| before.contains(&format!("test_{number}")) != Some(false)));
    }

    #[test]
    fn merging_gives_the_set_of_all_names() {
        let mut merged = numbered(0..700);
        merged.merge(&numbered(700..2000));
        assert_eq!(merged, numbered(0..2000));
    }
}
