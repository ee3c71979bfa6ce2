//! A value that comes out of a checkpoint as text, and is parsed only if someone looks at it.
//! Most of a large state is the history of finished tasks, which most commands never read.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

#[derive(Clone, Default)]
pub struct LazyJson<T> {
    /// The JSON text from the checkpoint. It is dropped once the value has changed.
    text: Option<Box<RawValue>>,
    value: OnceLock<T>,
}

impl<T: DeserializeOwned + Default> Deref for LazyJson<T> {
    type Target = T;

    fn deref(&self) -> &T {
        let parse =
            |text: &RawValue| serde_json::from_str(text.get()).expect("this build wrote it, and its hash matched");
        self.value.get_or_init(|| self.text.as_deref().map(parse).unwrap_or_default())
    }
}

impl<T: DeserializeOwned + Default> DerefMut for LazyJson<T> {
    fn deref_mut(&mut self) -> &mut T {
        // Dereferencing parses the text, before it is dropped.
        let _: &T = self;
        self.text = None;
        self.value.get_mut().expect("dereferencing has parsed it")
    }
}

impl<T: DeserializeOwned + Default + PartialEq> PartialEq for LazyJson<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: DeserializeOwned + Default + fmt::Debug> fmt::Debug for LazyJson<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: DeserializeOwned + Default + Serialize> Serialize for LazyJson<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.text {
            Some(text) => text.serialize(serializer),
            None => (**self).serialize(serializer),
        }
    }
}

impl<'de, T> Deserialize<'de> for LazyJson<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self { text: Some(Box::deserialize(deserializer)?), value: OnceLock::new() })
    }
}
