//! What an error advises, in a form that each language can put into its own terms.

use std::fmt;

use serde::Serialize;

/// The end of a message. It shows as the command would have it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Advice(Vec<Phrase>);

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", content = "text", rename_all = "lowercase")]
enum Phrase {
    Text(String),
    /// The name of one of a caller's settings, such as `wait`.
    Setting(&'static str),
    /// How a command joins the tenure of the run around it.
    Join(&'static str),
}

impl Advice {
    /// Words of ours, with the names of settings in braces.
    pub fn of(template: &'static str) -> Self {
        Self::default().and(template)
    }

    pub(crate) fn to_join(words: &'static str) -> Self {
        Self(vec![Phrase::Join(words)])
    }

    pub(crate) fn and(mut self, template: &'static str) -> Self {
        let pieces = template.split(['{', '}']).enumerate();
        self.0.extend(pieces.map(|(index, piece)| match index % 2 {
            0 => Phrase::Text(piece.into()),
            _ => Phrase::Setting(piece),
        }));
        self
    }

    /// Adds text that stays as it is.
    pub(crate) fn text(mut self, text: impl Into<String>) -> Self {
        self.0.push(Phrase::Text(text.into()));
        self
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|phrase| match phrase {
            Phrase::Text(text) => f.write_str(text),
            Phrase::Setting(name) => write!(f, "--{name}"),
            Phrase::Join(words) => f.write_str(words),
        })
    }
}

impl std::error::Error for Advice {}
