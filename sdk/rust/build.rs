//! Links the span library statically, so that the program runs where flamefold is not installed.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn from_pkg_config() -> Option<PathBuf> {
    let output = Command::new("pkg-config")
        .args(["--variable=libdir", "flamefold"])
        .output()
        .ok()?;
    let directory = String::from_utf8(output.stdout).ok()?;
    output.status.success().then(|| directory.trim().into())
}

/// Installed, this crate is in PREFIX/share/flamefold/rust, and the program in PREFIX/bin.
fn beside_an_install() -> Vec<PathBuf> {
    let this_crate = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let mut prefixes = vec![this_crate.join("../../..")];
    for directory in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
        if let Ok(program) = directory.join("flamefold").canonicalize() {
            prefixes.extend(program.ancestors().nth(2).map(PathBuf::from));
        }
    }
    let places = ["lib", "lib64", "lib/x86_64-linux-gnu"];
    prefixes
        .iter()
        .flat_map(|prefix| places.map(|place| prefix.join(place)))
        .collect()
}

fn main() {
    println!("cargo:rerun-if-env-changed=FLAMEFOLD_LIB_DIR");
    println!("cargo:rerun-if-env-changed=PKG_CONFIG_PATH");
    let candidates = match env::var_os("FLAMEFOLD_LIB_DIR") {
        Some(directory) => vec![directory.into()],
        None => [beside_an_install(), from_pkg_config().into_iter().collect()].concat(),
    };
    let archive = candidates
        .iter()
        .map(|directory| directory.join("libflamefold.a"))
        .find(|archive| archive.is_file())
        .expect("cannot find libflamefold.a: install flamefold, or set FLAMEFOLD_LIB_DIR");

    // A copy, since searching the library's own folder could change which libc is linked.
    let scratch = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let bytes = std::fs::read(&archive).expect("cannot read libflamefold.a");
    std::fs::write(scratch.join("libflamefold.a"), bytes).expect("cannot copy libflamefold.a");
    println!("cargo:rerun-if-changed={}", archive.display());
    println!("cargo:rustc-link-search=native={}", scratch.display());
    println!("cargo:rustc-link-lib=static=flamefold");
}
