//! Holds the direction of imports, and keeps I/O out of the layers that only decide.

use std::fs;
use std::path::{Path, PathBuf};

/// From the top down. A layer may name only those after it.
const LAYERS: [&str; 13] = [
    "cli", "node", "admin", "actors", "net", "storage", "cluster", "engine", "script", "select",
    "codec", "model", "limits",
];
const FIRST_PURE_LAYER: &str = "cluster";
const IMPURE: [&str; 12] = [
    "std::fs",
    "std::process",
    "TcpStream",
    "TcpListener",
    "Instant::now",
    "SystemTime::now",
    "Utc::now",
    "tokio::",
    "async fn",
    "async move",
    "async {",
    "std::thread",
];

fn rust_files(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else {
        return Vec::from_iter(
            (path.is_file() && path.extension().is_some_and(|end| end == "rs"))
                .then(|| path.to_owned()),
        );
    };
    entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect()
}

/// Each line of a layer that is neither a comment nor part of a test, with its place.
fn code_of(layer: &str) -> Vec<(String, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer);
    let mut lines = Vec::new();
    for file in [rust_files(&folder), rust_files(&folder.with_extension("rs"))].concat() {
        let inside = file.strip_prefix(env!("CARGO_MANIFEST_DIR")).unwrap().display().to_string();
        let text = fs::read_to_string(&file).unwrap();
        let product = if inside.contains("tests") || inside.contains("simulation") {
            ""
        } else {
            text.split("#[cfg(test)]\nmod tests {").next().unwrap()
        };
        let code =
            product.lines().zip(1..).filter(|(line, _)| !line.trim_start().starts_with("//"));
        lines.extend(code.map(|(line, number)| (format!("{inside}:{number}"), line.to_owned())));
    }
    assert!(!lines.is_empty(), "there is no layer {layer}");
    lines
}

fn places_naming(layers: &[&str], words: &[impl AsRef<str>]) -> Vec<String> {
    let lines = layers.iter().flat_map(|layer| code_of(layer));
    let naming = lines.filter(|(_, line)| words.iter().any(|word| line.contains(word.as_ref())));
    naming.map(|(place, line)| format!("{place}: {}", line.trim())).collect()
}

#[test]
fn a_layer_imports_only_those_below_it() {
    for (position, layer) in LAYERS.iter().enumerate() {
        let mut upward: Vec<String> =
            LAYERS[..position].iter().map(|above| format!("crate::{above}::")).collect();
        // A grouped import from the root would hide its layers from this test.
        upward.push("crate::{".into());
        assert_eq!(places_naming(&[layer], &upward), [""; 0]);
    }
}

#[test]
fn the_lower_layers_touch_no_socket_disk_or_clock() {
    let first = LAYERS.iter().position(|layer| *layer == FIRST_PURE_LAYER).unwrap();
    assert_eq!(places_naming(&LAYERS[first..], &IMPURE), [""; 0]);
}

#[test]
fn only_one_file_names_glommio() {
    let places = places_naming(&LAYERS, &["glommio::"]);
    assert!(
        !places.is_empty()
            && places.iter().all(|place| place.starts_with("src/net/runtime/executor.rs")),
        "{places:#?}"
    );
}
