//! The layering that `docs/architecture.md` describes.

use std::path::Path;

/// A module may import only those before it.
const LAYERS: [&str; 16] = [
    "model",
    "engine",
    "store",
    "plan",
    "conformance",
    "runtime",
    "workspace",
    "monitor",
    "job",
    "host",
    "view",
    "heartbeat",
    "web",
    "tui",
    "mcp",
    "cli",
];

/// Each source file, with its module's place in `LAYERS`.
fn sources() -> Vec<(usize, String, String)> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&src).min_depth(2).into_iter().map(Result::unwrap);
    let rust = files.filter(|file| file.path().extension().is_some_and(|extension| extension == "rs"));
    rust.map(|file| {
        let name = file.path().strip_prefix(&src).unwrap().display().to_string();
        let layer = LAYERS.iter().position(|layer| name.split('/').next() == Some(layer));
        (layer.unwrap_or_else(|| panic!("{name} is in no layer")), name, std::fs::read_to_string(file.path()).unwrap())
    })
    .collect()
}

#[test]
fn imports_point_only_up_the_layers() {
    for (layer, name, text) in sources() {
        for path in text.split("crate::").skip(1) {
            // rustfmt groups only bare module names, as in `use crate::{job, view};`.
            let named =
                path.strip_prefix('{').map_or_else(|| path.split([':', ';']).next(), |list| list.split('}').next());
            let below = named.unwrap().split(", ").find(|module| LAYERS[layer + 1..].contains(module));
            assert_eq!(below, None, "{name} imports a later layer");
        }
    }
}

#[test]
fn the_model_and_the_engine_touch_no_file_process_or_clock() {
    for (_, name, text) in sources().into_iter().filter(|(layer, ..)| *layer <= 1) {
        for forbidden in ["std::fs", "std::process", "std::thread", "std::net", "std::env", "::now()"] {
            assert!(!text.contains(forbidden), "{name} uses {forbidden}");
        }
    }
}
