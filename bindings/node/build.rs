//! Leaves Node's own symbols for the loader to find.

fn main() {
    napi_build::setup();
}
