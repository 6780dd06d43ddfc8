fn main() {
    // `sqlx::migrate!` follows changes to the files that it knows, but does not notice a new one.
    println!("cargo::rerun-if-changed=migrations");
}
