use bytes::{Bytes, BytesMut};
use reqwest::Response;

use crate::describe;

/// Why a body was not read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BodyError {
    /// The server sent, or announced, too much.
    #[error("the response is larger than the limit of {limit} bytes")]
    TooLarge {
        /// The limit, in bytes.
        limit: usize,
    },
    /// The connection broke or timed out.
    #[error("{0}")]
    Interrupted(String),
}

/// A body that may have at most so many bytes, to be read piece by piece.
#[derive(Debug)]
pub struct LimitedBody {
    response: Response,
    limit: usize,
    left: usize,
}

impl LimitedBody {
    /// Fails at once if the server announces more than `limit`.
    pub fn new(response: Response, limit: usize) -> Result<Self, BodyError> {
        if response.content_length().is_some_and(|length| length > limit as u64) {
            return Err(BodyError::TooLarge { limit });
        }
        Ok(Self { response, limit, left: limit })
    }

    /// The next piece as it arrives, or `None` after the end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, BodyError> {
        let chunk = self.response.chunk().await;
        let chunk = chunk.map_err(|error| BodyError::Interrupted(describe(&error)))?;
        let left = self.left.checked_sub(chunk.as_ref().map_or(0, Bytes::len));
        self.left = left.ok_or(BodyError::TooLarge { limit: self.limit })?;
        Ok(chunk)
    }

    /// Reads until it has `enough` bytes, or to the end. After the end it gives none.
    pub async fn read(&mut self, enough: usize) -> Result<Bytes, BodyError> {
        let mut piece = BytesMut::new();
        while piece.len() < enough
            && let Some(chunk) = self.chunk().await?
        {
            piece.extend_from_slice(&chunk);
        }
        Ok(piece.freeze())
    }
}

/// Reads a whole body of at most `limit` bytes.
pub async fn read_body(response: Response, limit: usize) -> Result<Bytes, BodyError> {
    LimitedBody::new(response, limit)?.read(usize::MAX).await
}

/// The first `limit` bytes of a body as one line, to quote in an error. Mask it if the server may
/// echo a credential.
pub async fn read_excerpt(mut response: Response, limit: usize) -> String {
    let mut body = Vec::new();
    while body.len() <= limit
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    excerpt(&body, limit)
}

/// [`read_excerpt`] for a body that has been read already.
pub fn excerpt(body: &[u8], limit: usize) -> String {
    let (start, rest) = body.split_at(limit.min(body.len()));
    let text = String::from_utf8_lossy(start);
    let mut words: Vec<_> = text
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .collect();
    if !rest.is_empty() {
        // A credential that the limit cut in two would no longer be recognised by a masker.
        let whole =
            text.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "+/=_-.%~".contains(c));
        if let Some(last) = words.last_mut() {
            *last = last.strip_suffix(&text[whole.len()..]).unwrap_or(last);
        }
        return words.join(" ") + "...";
    }
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_is_one_line_and_ends_between_words() {
        assert_eq!(excerpt(b" no\r\n\tsuch\x1b key\n", 64), "no such key");
        assert_eq!(excerpt(br#"{"token":"ghp_0123456789"}"#, 18), r#"{"token":"..."#);
    }
}
