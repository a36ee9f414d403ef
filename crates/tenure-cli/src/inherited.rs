//! The tenure of the `run` that this process is inside.

use tenure::Fence;
use tenure_stores::Inherited;

use crate::exit::Failure;
use crate::report::Reporter;

pub fn fence(reporter: &mut Reporter) -> Result<Fence, Failure> {
    let inherited = Inherited::from_env()?;
    reporter.about_role(&inherited.role);
    let store = tenure_stores::open(&inherited.location)?;
    reporter.about_store(&store);
    Ok(store.fence(&inherited.role, &inherited.token)?)
}
