//! One call to a language model. It always streams, and is sent again in another form if the model refuses this one.

use std::borrow::Cow;
use std::time::Duration;

use leat_core::effect::{Failure, FailureKind, ModelReply, ModelRequest};
use leat_core::fence::FenceFilter;
use leat_core::print;
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use tokio::time::timeout;

use crate::call::{Call, ReadFile};
use crate::draft::Draft;
use crate::errors::{self, Error, ProviderError};
use crate::frames::{Frame, Frames, Framing};
use crate::protocols::{ReadError, Reader};
use crate::{Models, Target, adjust};

/// How long the usage may take to follow the end of the text.
const WAIT_FOR_USAGE: Duration = Duration::from_secs(5);

/// How long the body may take to end after its last event. Its connection can be used again only if it does.
const WAIT_FOR_CLOSE: Duration = Duration::from_millis(50);

impl Models {
    /// Gives each piece of text to `on_text` as it arrives, and then the whole reply.
    pub async fn chat(
        &self,
        request: &ModelRequest,
        read: ReadFile<'_>,
        on_text: impl FnMut(&str),
    ) -> Result<ModelReply, Failure> {
        self.chat_if(std::future::ready(Ok(())), request, read, on_text).await
    }

    /// `allowed` is awaited once the provider's limits let the call go, which may be long after it was asked for.
    pub async fn chat_if(
        &self,
        allowed: impl Future<Output = Result<(), Failure>>,
        request: &ModelRequest,
        read: ReadFile<'_>,
        mut on_text: impl FnMut(&str),
    ) -> Result<ModelReply, Failure> {
        let mut target = self.routes.resolve(request.model.as_ref())?;
        self.clouds.complete(&mut target).await.map_err(|failure| target.blame(failure))?;
        let _permit = target.admit().await;
        allowed.await?;
        let mut filter = FenceFilter::new(request.hidden);
        let on_text = |text: &str| if request.hidden.is_empty() { on_text(text) } else { on_text(&filter.push(text)) };
        self.negotiate(&target, request, read, on_text).await.map_err(|failure| target.blame(failure))
    }

    /// A refused request costs nothing, and each change is made once, so this needs no count of its tries.
    async fn negotiate(
        &self,
        target: &Target,
        request: &ModelRequest,
        read: ReadFile<'_>,
        mut on_text: impl FnMut(&str),
    ) -> Result<ModelReply, Failure> {
        let mut adjustments = self.lessons.recall(target, request);
        let known = adjustments.len();
        let mut request = Cow::Borrowed(request);
        loop {
            let call = Call::new(target, &request, &adjustments, read)?;
            let mut has_spoken = false;
            let speak = |text: &str| {
                has_spoken = true;
                on_text(text);
            };
            let error = match self.exchange(target, &call, speak).await {
                Ok(mut reply) => {
                    reply.warnings.extend(call.warnings);
                    if matches!(request, Cow::Owned(_)) {
                        let model = &target.name;
                        reply
                            .warnings
                            .push(format!("the conversation outgrew `{model}`, so its oldest turns were left out"));
                    }
                    if adjustments.len() > known {
                        self.lessons.learn(target, &request, adjustments);
                    }
                    return Ok(reply);
                }
                Err(Error::Provider(error)) if !has_spoken => error,
                Err(error) => return Err(error.into_failure(target)),
            };
            let excess = excess(&error, request.size());
            if let Some(adjustment) = adjust::after(&error, &call).filter(|it| !adjustments.contains(it)) {
                adjustments.push(adjustment);
            } else if !error.is_too_long() || !request.to_mut().forget(excess) {
                return Err(error.into_failure(target));
            }
            if let Some(throttle) = &target.throttle {
                throttle.pace().await;
            }
        }
    }

    async fn exchange(&self, target: &Target, call: &Call<'_>, on_text: impl FnMut(&str)) -> Result<ModelReply, Error> {
        self.routes.prepare_cost(&target.name);
        let protocol = call.protocol;
        let response =
            self.post(target, protocol, &target.url(&protocol.path(&call.model)), protocol.body(call)).await?;
        let mut reading = Reading { reader: protocol.reader(call), draft: Draft::default(), on_text };
        if protocol.framing() != Framing::JsonLines && is_one_document(&response) {
            let body = self.read_whole(response).await?;
            reading.take(&Frame { name: String::new(), data: String::from_utf8_lossy(&body).into_owned() })?;
        } else {
            self.read_stream(response, protocol.framing(), &mut reading).await?;
        }
        let Reading { reader, mut draft, .. } = reading;
        if !draft.is_complete() {
            let failure =
                Failure::new(FailureKind::Transient, "the reply was cut off: its stream ended before it was complete");
            return Err(errors::outage(failure).into());
        }
        let thought = reader.finish(&mut draft);
        let model = draft.model.take().unwrap_or_else(|| target.name.model.to_string());
        let cache_writes = draft.cache_writes;
        let mut reply = draft.into_reply(protocol, thought, call.messages.len())?;
        reply.usage.cost = self.routes.cost(&target.name, &model, reply.usage, cache_writes);
        reply.model = format!("{}/{model}", target.name.provider).into();
        reply.warnings.extend(protocol.warning(call, &reply));
        Ok(reply)
    }

    async fn read_stream(
        &self,
        mut response: Response,
        framing: Framing,
        reading: &mut Reading<impl FnMut(&str)>,
    ) -> Result<(), Error> {
        let limit = self.limits.response_bytes;
        let mut frames = Frames::new(framing, limit);
        loop {
            let chunk = if reading.draft.is_complete() {
                timeout(WAIT_FOR_USAGE, response.chunk()).await.ok().and_then(Result::ok).flatten()
            } else {
                self.next_chunk(&mut response).await?
            };
            match &chunk {
                Some(bytes) => frames.push(bytes),
                None => frames.close(),
            }
            while let Some(frame) = frames.next().transpose() {
                match frame.map_err(Error::from).and_then(|frame| reading.take(&frame)) {
                    // Half an event is where the stream was cut.
                    Err(Error::Other(_)) if chunk.is_none() => return Ok(()),
                    result => result?,
                }
                if reading.draft.size() > limit {
                    return Err(errors::too_large(limit).into());
                }
                if reading.draft.done {
                    let _ = timeout(WAIT_FOR_CLOSE, async { while let Ok(Some(_)) = response.chunk().await {} }).await;
                    return Ok(());
                }
            }
            if chunk.is_none() {
                return Ok(());
            }
        }
    }
}

struct Reading<F> {
    reader: Box<dyn Reader>,
    draft: Draft,
    on_text: F,
}

impl<F: FnMut(&str)> Reading<F> {
    fn take(&mut self, frame: &Frame) -> Result<(), Error> {
        let shown = self.draft.text.len();
        self.reader.read(frame, &mut self.draft).map_err(|error| match error {
            ReadError::Provider(event) => ProviderError::in_stream(&event),
            ReadError::Syntax => errors::unreadable(print::excerpt(frame.data.trim(), 200)).into(),
        })?;
        if self.draft.text.len() > shown {
            (self.on_text)(&self.draft.text[shown..]);
        }
        Ok(())
    }
}

/// A server that does not stream, an error with the status 200, or a web page at a wrong address.
fn is_one_document(response: &Response) -> bool {
    let media_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    media_type.starts_with("application/json") || media_type.starts_with("text/html")
}

/// How many of a prompt's bytes to leave out. At least a tenth, so that a few tries are always enough.
fn excess(error: &ProviderError, size: usize) -> usize {
    let share = error.share_that_fits().map_or(0.7, |share| (share * 0.95).min(0.9));
    (size as f64 * (1.0 - share)) as usize
}
