//! Where cards go: left to right in the order they run, with arms and lanes below one another.

use std::collections::{HashMap, HashSet};

use leat_core::Value;

use super::canvas::CanvasNode;

const GAP: (usize, usize) = (60, 40);
const CANVAS_MARGIN: (usize, usize) = (80, 200);
/// The top one leaves room for the container's title.
const CONTAINER_MARGIN: (usize, usize) = (24, 68);

/// Measured from the container, if there is one.
#[derive(Clone, Copy, Default)]
pub struct Rectangle {
    pub x: usize,
    pub y: usize,
    pub width: usize,
    pub height: usize,
}

pub fn arrange(cards: &[&CanvasNode]) -> Vec<Rectangle> {
    let mut places: Vec<_> = cards.iter().map(|card| size(card)).collect();
    // An inner container comes later, and must have its size before the one around it is filled.
    for container in (0..cards.len()).rev().filter(|index| cards[*index].is_container()) {
        let (right, bottom) = fill(cards, Some(container), CONTAINER_MARGIN, &mut places);
        places[container].width = right + CONTAINER_MARGIN.0;
        places[container].height = bottom + CONTAINER_MARGIN.0;
    }
    fill(cards, None, CANVAS_MARGIN, &mut places);
    places
}

/// Places the cards of one container on a grid, and gives its right and bottom edges.
fn fill(
    cards: &[&CanvasNode],
    parent: Option<usize>,
    margin: (usize, usize),
    places: &mut [Rectangle],
) -> (usize, usize) {
    let members = || (0..cards.len()).filter(|index| cards[*index].parent == parent);
    let mut cells = vec![(0, 0); cards.len()];
    // Many lanes want one cell, so each search for a free one goes on from where the last ended.
    let mut filled = HashSet::new();
    let mut searched = HashMap::new();
    let mut widths = Vec::new();
    let mut heights = Vec::new();
    for index in members() {
        let sources = || cards[index].sources.iter().map(|(source, _)| cells[*source]);
        let column = sources().map(|(column, _)| column + 1).max().unwrap_or(0);
        let wanted = sources().map(|(_, row)| row).min().unwrap_or(0);
        let row = searched.entry((column, wanted)).or_insert(wanted);
        while !filled.insert((column, *row)) {
            *row += 1;
        }
        cells[index] = (column, *row);
        widen(&mut widths, column, places[index].width);
        widen(&mut heights, *row, places[index].height);
    }
    let lefts = offsets(&widths, margin.0, GAP.0);
    let tops = offsets(&heights, margin.1, GAP.1);
    members().fold(margin, |(right, bottom), index| {
        let place = &mut places[index];
        place.x = lefts[cells[index].0];
        place.y = tops[cells[index].1];
        (right.max(place.x + place.width), bottom.max(place.y + place.height))
    })
}

fn widen(sizes: &mut Vec<usize>, index: usize, size: usize) {
    sizes.resize(sizes.len().max(index + 1), 0);
    sizes[index] = sizes[index].max(size);
}

fn offsets(sizes: &[usize], margin: usize, gap: usize) -> Vec<usize> {
    sizes.iter().scan(margin, |next, size| Some(std::mem::replace(next, *next + size + gap))).collect()
}

/// About what the editor draws: a title, and a line for each thing that the card lists.
fn size(card: &CanvasNode) -> Rectangle {
    const LINE: usize = 28;
    let count = |list: Option<&Value>| list.and_then(Value::as_array).map_or(0, <[Value]>::len);
    let listed = |key: &str| count(card.data.get(key));
    let lines = match card.kind {
        _ if card.is_entry() => return Rectangle { width: 44, height: 48, ..Rectangle::default() },
        "code" | "template-transform" | "iteration" | "loop" => 0,
        "start" => listed("variables") + 1,
        "end" => listed("outputs") + 1,
        "assigner" => listed("items") + 1,
        "human-input" => listed("user_actions") + 3,
        "if-else" => 2 + count(card.data.get("cases").and_then(|it| it.as_array()?.first()?.get("conditions"))),
        _ => 2,
    };
    let notes = ["retry_config", "error_strategy", "desc"].iter().filter_map(|key| card.data.get(*key));
    let height = 54 + LINE * (lines + notes.filter(|note| !note.is_empty()).count());
    Rectangle { width: 244, height, ..Rectangle::default() }
}
