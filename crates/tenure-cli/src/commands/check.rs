//! `tenure check`

use crate::exit::Outcome;
use crate::inherited;
use crate::report::Reporter;

pub fn run(reporter: &mut Reporter) -> Outcome {
    inherited::fence(reporter)?.check()?;
    Ok(0)
}
