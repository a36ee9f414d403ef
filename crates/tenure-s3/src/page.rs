//! One page of a listing: how it is asked for, and how it is read. No I/O.

use percent_encoding::utf8_percent_encode;
use serde::Deserialize;

use crate::client::{Call, IN_QUERY, Outcome};
use crate::http::Reply;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Page {
    /// The bucket's.
    pub(crate) name: Option<String>,
    #[serde(default)]
    pub(crate) contents: Vec<Listed>,
    is_truncated: bool,
    /// `None` on the last page.
    pub(crate) next_continuation_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Listed {
    /// Without its folders.
    pub(crate) key: String,
    pub(crate) size: u64,
    #[serde(rename = "ETag")]
    pub(crate) tag: Option<String>,
}

impl Page {
    /// Asks for the objects whose whole keys begin with `start`, without those in folders below.
    pub(crate) fn call(start: &str, after: Option<&str>) -> Call<'static> {
        let encoded = |text| utf8_percent_encode(text, IN_QUERY);
        let mut target = format!("/?list-type=2&delimiter=%2F&prefix={}", encoded(start));
        if let Some(token) = after {
            target += &format!("&continuation-token={}", encoded(token));
        }
        Call {
            target,
            ..Call::default()
        }
    }

    /// The page, or else the sign that this is none.
    pub(crate) fn of(outcome: Outcome<Reply>, after: Option<&str>) -> Result<Self, &'static str> {
        let Outcome::Done(reply) = outcome else {
            return Err("it gave no listing");
        };
        let page = quick_xml::de::from_reader::<_, Self>(&reply.body()[..]);
        let mut page = page.map_err(|_| "its listing cannot be read")?;
        let next = &mut page.next_continuation_token;
        next.take_if(|it| !page.is_truncated || it.is_empty());
        if page.is_truncated && next.as_deref().is_none_or(|it| Some(it) == after) {
            return Err("its listing cannot be continued");
        }
        for listed in &mut page.contents {
            listed.key = listed.key.rsplit('/').next().unwrap_or_default().into();
        }
        Ok(page)
    }
}
