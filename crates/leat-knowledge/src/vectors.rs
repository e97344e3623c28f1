//! Scores by meaning, on a scale that is the same for every model.

use std::collections::HashMap;

use leat_core::effect::Failure;
use leat_model::Purpose;
use leat_store::{Base, NewDocument, Noise};

use crate::Knowledge;
use crate::index::titled;

/// Questions on subjects so far apart that no base is about most of them.
const PROBES: [&str; 9] = [
    "Who won the chess tournament in Lisbon?",
    "Why do some volcanoes erupt under ice?",
    "How do I teach a parrot to whistle?",
    "What should I wear to a winter wedding?",
    "Which poets wrote about the sea?",
    "Is it too late to plant tulips?",
    "How were the pyramids built?",
    "What is a good name for a sailing boat?",
    "Can you tune a banjo by ear?",
];

/// The score that the nearest passage to an unrelated question is given.
const NOISE_SCORE: f64 = 0.2;

/// A model that finds every text alike cannot be measured.
const MOST_NOISE: f64 = 0.95;

/// Rescales a cosine by the base's noise, since unrelated texts score 0.1 with one model and 0.8 with another.
pub fn calibrated(base: &Base, similarity: f64) -> f64 {
    let noise = base.noise.map(|noise| noise.similarity).filter(|noise| *noise < MOST_NOISE).unwrap_or(NOISE_SCORE);
    NOISE_SCORE + (1.0 - NOISE_SCORE) * (similarity - noise) / (1.0 - noise)
}

impl Knowledge {
    /// None where the base has no model. A service that has changed the model behind a name is noticed by its size.
    pub(crate) async fn embed(
        &self,
        base: &Base,
        texts: Vec<String>,
        purpose: Purpose,
    ) -> Result<Vec<Vec<f32>>, Failure> {
        let Some(model) = base.model.as_ref().filter(|_| !texts.is_empty()) else { return Ok(Vec::new()) };
        let vectors = self.models.embed(model, texts, purpose).await?;
        let stored = self
            .read({
                let base = base.clone();
                move |db| db.index().dimensions(&base)
            })
            .await?;
        match (stored, vectors.first().map(Vec::len)) {
            (Some(stored), Some(given)) if stored != given => Err(Failure::fatal(format!(
                "`{model}` gave vectors of {given} numbers, and those of `{}` have {stored}",
                base.name
            ))
            .hint(format!("to index it anew, run `leat kb remove {}` first", base.name))),
            _ => Ok(vectors),
        }
    }

    /// Gives each passage its vector. One that the stored document has too keeps the vector that it has there.
    pub(crate) async fn embed_passages(&self, base: &Base, documents: &mut [NewDocument]) -> Result<(), Failure> {
        if base.model.is_none() {
            return Ok(());
        }
        let as_embedded =
            |title: &str, content: &str| titled(title, content).split_whitespace().collect::<Vec<_>>().join(" ");
        let keys: Vec<_> = documents.iter().map(|document| document.key.clone()).collect();
        let searched = base.clone();
        let stored = self.read(move |db| keys.iter().map(|key| db.stored_vectors(&searched, key)).collect());
        let stored: Vec<Vec<_>> = stored.await?;
        let known: HashMap<_, _> = stored
            .into_iter()
            .flatten()
            .map(|(title, content, vector)| (as_embedded(&title, &content), vector))
            .collect();
        let mut texts = Vec::new();
        let mut unknown = Vec::new();
        for NewDocument { title, passages, .. } in documents {
            for passage in passages {
                match known.get(&as_embedded(title, &passage.content)) {
                    Some(vector) => passage.vector = vector.clone(),
                    None => {
                        texts.push(titled(title, &passage.content));
                        unknown.push(passage);
                    }
                }
            }
        }
        let vectors = self.embed(base, texts, Purpose::Passage).await?;
        unknown.into_iter().zip(vectors).for_each(|(passage, vector)| passage.vector = vector);
        Ok(())
    }

    /// Measures a base's noise, unless that was done when it was of about this size.
    pub(crate) async fn measure_noise(&self, name: &str) -> Result<(), Failure> {
        let base = self.find(name).await?;
        let is_current = |noise: Noise| (noise.passages / 2..noise.passages * 2).contains(&base.passages);
        if base.model.is_none() || base.passages == 0 || base.noise.is_some_and(is_current) {
            return Ok(());
        }
        // The documents are stored, and can be searched without this. It is tried again when the base next changes.
        let Ok(probes) = self.embed(&base, PROBES.map(String::from).into(), Purpose::Query).await else {
            return Ok(());
        };
        let searched = base.clone();
        let nearest = self.read(move |db| probes.iter().map(|it| db.index().nearest(&searched, it, 1, None)).collect());
        let nearest: Vec<_> = nearest.await?;
        let mut similarities: Vec<_> = nearest.into_iter().flatten().map(|(_, similarity)| similarity).collect();
        similarities.sort_by(f64::total_cmp);
        let Some(&similarity) = similarities.get(similarities.len() / 2) else { return Ok(()) };
        self.write(move |db| db.set_noise(&base, Noise { similarity, passages: base.passages })).await
    }
}
