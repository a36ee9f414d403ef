//! One live process per role.
