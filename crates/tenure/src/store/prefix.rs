//! The prefix in a store's URL. There is no I/O here.

use crate::error::Error;
use crate::sys::text::Printable;

/// Ends a URL whose prefix is meant as it stands.
const VERBATIM: &str = "?verbatim";

/// The path of a URL, as folders.
#[derive(Debug, PartialEq, Eq)]
pub struct Prefix<'a> {
    /// What stands between the slashes.
    pub folders: Vec<&'a str>,
    /// What must follow them in a URL that is to be read again.
    pub option: &'static str,
}

impl<'a> Prefix<'a> {
    /// Refuses what an env file or a paste leaves behind, since that would name a second store.
    /// No message repeats the path, which may hold a secret.
    pub fn parse(path: &'a str) -> Result<Self, Error> {
        let bare = path.strip_suffix(VERBATIM);
        let folders = bare.unwrap_or(path).split('/');
        let folders = Vec::from_iter(folders.filter(|it| !it.is_empty()));
        match (folders.iter().find_map(|it| stray(it)), bare) {
            (Some(stray), None) => Err(Error::invalid(format!(
                "the prefix in the store's URL has a stray `{}`, which would make it another store. \
                 Take that out, or end the URL with {VERBATIM} if it is meant",
                Printable(stray)
            ))),
            (stray, _) => Ok(Self {
                folders,
                option: stray.map_or("", |_| VERBATIM),
            }),
        }
    }

    /// The URL without the option that a prefix takes.
    pub fn without_option(url: &str) -> &str {
        url.strip_suffix(VERBATIM).unwrap_or(url)
    }
}

fn stray(folder: &str) -> Option<String> {
    let is_punctuation = |it: char| "#\"'`;\\$\u{2018}\u{2019}\u{201c}\u{201d}".contains(it);
    // Beside a letter, `escape_debug` spares marks and escapes all else that has no glyph. These
    // marks and letters have none either.
    let is_invisible = |it: char| {
        format!("a{it}").escape_debug().count() > 2
            || matches!(
                it,
                '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{2800}' | '\u{3164}' | '\u{ffa0}'
            )
            || matches!(it, '\u{180b}'..='\u{180f}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}')
    };
    let inside = folder.chars().find_map(|it| match it {
        _ if is_punctuation(it) => Some(it.to_string()),
        _ if is_invisible(it) => Some(it.escape_unicode().to_string()),
        _ => None,
    });
    inside.or_else(|| match folder {
        "." | ".." => Some(format!("/{folder}")),
        _ if folder.trim() != folder => Some(" ".into()),
        _ => folder.ends_with(',').then(|| ",".into()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stray_text_is_refused_unless_it_is_meant() {
        for stray in [
            " # prod", "\"", "'", ";", ",", "/.", "/..", " /b", "\u{200b}", "\u{feff}", "\u{a0}b",
            "\u{fe0f}", "\u{201d}", "-${ENV}",
        ] {
            let path = format!("app{stray}");
            let why = Prefix::parse(&path).unwrap_err().to_string();
            assert!(why.contains(VERBATIM) && !why.contains("app"), "{why}");
            let meant = format!("{path}{VERBATIM}");
            let prefix = Prefix::parse(&meant).unwrap();
            assert_eq!((prefix.folders.join("/"), prefix.option), (path, VERBATIM));
        }
    }

    #[test]
    fn an_ordinary_prefix_has_one_spelling() {
        for path in ["my app/v1.2/büro-नमस्ते", "/my app//v1.2/büro-नमस्ते/?verbatim"]
        {
            let prefix = Prefix::parse(path).unwrap();
            assert_eq!(prefix.folders, ["my app", "v1.2", "büro-नमस्ते"]);
            assert_eq!(prefix.option, "");
        }
    }
}
