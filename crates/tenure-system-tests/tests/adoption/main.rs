//! What a new user takes from the project: packages, units, completions and examples.

mod hold_examples;
mod installing;
mod last_manual;
mod recipes;
mod shipped_files;
