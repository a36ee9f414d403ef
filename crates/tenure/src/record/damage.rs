//! What is wrong with something that a store holds.

/// Why a record, or another part of a role, cannot be understood.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    /// A clause such as "it is empty".
    pub why: String,
    /// Whether the reclaim policy may replace it.
    pub replaceable: bool,
}

impl Damage {
    /// A broken record.
    pub fn corrupt(why: String) -> Self {
        Self {
            why,
            replaceable: true,
        }
    }

    /// Something that is not ours to replace, such as a newer format.
    pub fn untouchable(why: String) -> Self {
        Self {
            why,
            replaceable: false,
        }
    }
}
