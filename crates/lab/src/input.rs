//! What the readers of users' files share.

use std::borrow::Cow;

/// Why a scenario or a load file can't be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InputError(pub(crate) String);

/// A file's text, in the encoding of its byte-order mark or else UTF-8.
pub(crate) fn decode(bytes: &[u8], most_bytes: usize) -> Result<Cow<'_, str>, InputError> {
    if bytes.len() > most_bytes {
        return Err(InputError(format!("it is over the limit of {} MiB", most_bytes >> 20)));
    }
    Ok(encoding_rs::UTF_8.decode(bytes).0)
}

/// The start of a user's text, quoted, for a message.
pub(crate) fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(40).collect::<String>())
}

/// Users give minutes, and the simulator counts seconds.
pub(crate) fn seconds(minutes: u32) -> u64 {
    u64::from(minutes) * 60
}
