//! Keeps a panic from crossing into a caller that cannot take it.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Turns a panic of the call into a message.
pub fn catching<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(call)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied());
        format!("tenure panicked, which is a bug: {}", text.unwrap_or("?"))
    })
}

#[cfg(test)]
mod tests {
    use super::catching;

    #[test]
    fn a_panic_becomes_its_message() {
        assert_eq!(catching(|| 1), Ok(1));
        let number = std::hint::black_box(7);
        assert!(catching(|| panic!("plain")).is_err_and(|it| it.ends_with("bug: plain")));
        assert!(catching(|| panic!("{number}")).is_err_and(|it| it.ends_with("bug: 7")));
    }
}
