//! Keeps the table of topology against fault in `docs/guarantees.md` true.

use std::fs;
use std::path::Path;

use clap::ValueEnum;

use crate::schedule::Kind;

fn read(from_docs: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(from_docs);
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

#[test]
fn every_test_that_the_table_names_exists() {
    let page = read("guarantees.md");
    let parts: Vec<_> = page.split("][").collect();
    assert!(parts.len() > 20, "the table has lost its links");
    for link in parts.windows(2) {
        let (_, words) = link[0].rsplit_once('[').unwrap();
        let (label, _) = link[1].split_once(']').unwrap();
        let file =
            page.lines().find_map(|line| line.strip_prefix(&format!("[{label}]: "))).unwrap();
        let test = format!("fn {}", words.replace(' ', "_"));
        let source = read(file);
        assert!(
            ["(", "<"].iter().any(|end| source.contains(&(test.clone() + end))),
            "no {test} in {file}"
        );
    }
}

#[test]
fn the_table_names_every_kind_of_fault() {
    let page = read("guarantees.md");
    for kind in Kind::value_variants() {
        assert!(page.contains(&format!("`{}`", kind.label())), "{kind:?} is missing");
    }
}
