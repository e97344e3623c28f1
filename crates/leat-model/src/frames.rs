//! Cuts a reply's bytes into events, in whichever of three ways its protocol frames them.

use std::num::NonZeroUsize;

use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder};
use bytes::{Buf, Bytes, BytesMut};
use leat_core::effect::Failure;
use sse_core::{SseDecoder, SseEvent};
use tokio_util::codec::{Decoder, LinesCodec};

use crate::errors;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    ServerSentEvents,
    JsonLines,
    AwsEventStream,
}

pub struct Frame {
    /// Only AWS names an event outside its data.
    pub name: String,
    pub data: String,
}

pub struct Frames {
    decoder: FrameDecoder,
    buffer: BytesMut,
    /// How much has come since the last event, which may be no more than `limit`.
    unframed: usize,
    limit: usize,
}

enum FrameDecoder {
    Events(SseDecoder),
    Lines(LinesCodec),
    Aws(MessageFrameDecoder),
}

impl Frames {
    pub fn new(framing: Framing, limit: usize) -> Frames {
        let decoder = match framing {
            Framing::ServerSentEvents => {
                FrameDecoder::Events(SseDecoder::with_limit(NonZeroUsize::new(limit).unwrap_or(NonZeroUsize::MIN)))
            }
            Framing::JsonLines => FrameDecoder::Lines(LinesCodec::new()),
            Framing::AwsEventStream => FrameDecoder::Aws(MessageFrameDecoder::new()),
        };
        Frames { decoder, buffer: BytesMut::new(), unframed: 0, limit }
    }

    pub fn push(&mut self, bytes: &Bytes) {
        self.unframed += bytes.len();
        self.buffer.extend_from_slice(bytes);
    }

    /// Ends the last event, which a server may leave open.
    pub fn close(&mut self) {
        if !matches!(self.decoder, FrameDecoder::Aws(_)) {
            self.buffer.extend_from_slice(b"\n\n");
        }
    }

    pub fn next(&mut self) -> Result<Option<Frame>, Failure> {
        loop {
            let Some(frame) = self.decode()? else {
                return if self.unframed > self.limit { Err(errors::too_large(self.limit)) } else { Ok(None) };
            };
            self.unframed = self.buffer.remaining();
            if !frame.data.trim().is_empty() {
                return Ok(Some(frame));
            }
        }
    }

    fn decode(&mut self) -> Result<Option<Frame>, Failure> {
        let unnamed = |data| Frame { name: String::new(), data };
        Ok(match &mut self.decoder {
            FrameDecoder::Events(decoder) => match decoder.next(&mut self.buffer) {
                Some(Ok(SseEvent::Message(event))) => Some(unnamed(event.data)),
                Some(Ok(SseEvent::Retry(_))) => Some(unnamed(String::new())),
                Some(Err(_)) => return Err(errors::too_large(self.limit)),
                None => None,
            },
            FrameDecoder::Lines(codec) => codec.decode(&mut self.buffer).map_err(errors::unreadable)?.map(unnamed),
            FrameDecoder::Aws(decoder) => match decoder.decode_frame(&mut self.buffer).map_err(errors::unreadable)? {
                DecodedFrame::Incomplete => None,
                DecodedFrame::Complete(message) => {
                    let names = [":event-type", ":exception-type"];
                    let header = message.headers().iter().find(|header| names.contains(&header.name().as_str()));
                    let name = header.and_then(|header| header.value().as_string().ok()).map(|name| name.as_str());
                    let data = String::from_utf8_lossy(message.payload()).into_owned();
                    Some(Frame { name: name.unwrap_or("errorException").to_owned(), data })
                }
            },
        })
    }
}
