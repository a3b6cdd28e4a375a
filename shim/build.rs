fn main() {
    // A symbol that is missing must fail here, and not in someone's process.
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,defs");
    }
}
