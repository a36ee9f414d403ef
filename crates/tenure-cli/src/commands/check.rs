//! `tenure check`

use crate::exit::Outcome;
use crate::inherited;
use crate::report::Reporter;

pub const EXAMPLES: &str = "\
Exit codes: 0 current, 76 lost, 69 unverified. A pause after the check can still let a successor in:
use `tenure write`, or pass $TENURE_EPOCH on, for what must never happen twice.

Example:
  tenure check && ./send-invoices";

pub fn run(reporter: &mut Reporter) -> Outcome {
    inherited::fence(reporter)?.check()?;
    Ok(0)
}
