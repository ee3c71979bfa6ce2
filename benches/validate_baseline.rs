//! What `validate` is measured against: one core parses each line into a `Value`, and checks it with the event schema.
//! It prints how many lines were valid.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};

use anyhow::{Context, Result};
use serde_json::Value;

fn main() -> Result<()> {
    let argument = |n| std::env::args_os().nth(n).context("usage: validate_baseline SCHEMA LOG");
    let validator = jsonschema::validator_for(&serde_json::from_slice(&fs::read(argument(1)?)?)?)?;
    let mut log = BufReader::with_capacity(64 << 10, File::open(argument(2)?)?);
    let (mut line, mut valid) = (String::new(), 0_u64);
    while log.read_line(&mut line)? > 0 {
        valid += u64::from(validator.is_valid(&serde_json::from_str::<Value>(&line)?));
        line.clear();
    }
    println!("{valid}");
    Ok(())
}
