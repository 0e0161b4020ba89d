//! Java's regular expressions, less groups (a comparison can't hold parentheses) and counts.

use std::iter::Peekable;
use std::ops::RangeInclusive;
use std::str::Chars;

/// The alternatives.
#[derive(Debug, PartialEq)]
pub(super) struct Pattern(Vec<Vec<Piece>>);

#[derive(Debug, PartialEq)]
enum Piece {
    Start,
    End,
    Run { of: Class, least: usize, most: usize },
}

#[derive(Debug, PartialEq)]
struct Class {
    negated: bool,
    ranges: Vec<RangeInclusive<char>>,
}

impl Class {
    fn has(&self, c: char) -> bool {
        self.ranges.iter().any(|range| range.contains(&c)) != self.negated
    }
}

impl Pattern {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let unread = || format!("has a pattern that the simulator can't read: {text}");
        let (mut alternatives, mut pieces) = (Vec::new(), Vec::new());
        let mut chars = text.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '|' => alternatives.push(std::mem::take(&mut pieces)),
                '^' => pieces.push(Piece::Start),
                '$' => pieces.push(Piece::End),
                _ => pieces.push(run(c, &mut chars).ok_or_else(unread)?),
            }
        }
        alternatives.push(pieces);
        Ok(Self(alternatives))
    }

    pub(super) fn matches(&self, text: &str, whole: bool) -> bool {
        let text: Vec<char> = text.chars().collect();
        self.0.iter().any(|pieces| {
            // Every position that the pieces so far can end at, so nothing is tried twice.
            let mut ends: Vec<usize> = (0..=if whole { 0 } else { text.len() }).collect();
            for piece in pieces {
                ends = ends.into_iter().flat_map(|from| piece.ends(&text, from)).collect();
                ends.sort_unstable();
                ends.dedup();
            }
            ends.into_iter().any(|end| !whole || end == text.len())
        })
    }
}

impl Piece {
    fn ends(&self, text: &[char], from: usize) -> std::ops::Range<usize> {
        match self {
            Self::Start => from..from + usize::from(from == 0),
            Self::End => from..from + usize::from(from == text.len()),
            Self::Run { of, least, most } => {
                let longest = text[from..].iter().take(*most).take_while(|&&c| of.has(c)).count();
                from + least..from + longest + 1
            }
        }
    }
}

fn run(first: char, chars: &mut Peekable<Chars<'_>>) -> Option<Piece> {
    let of = match first {
        '*' | '+' | '?' | '{' | '(' | ')' => return None,
        '.' => Class { negated: true, ranges: Vec::new() },
        '[' => bracketed(chars)?,
        '\\' => Class { negated: false, ranges: escaped(chars.next()?)? },
        c => Class { negated: false, ranges: vec![c..=c] },
    };
    let (least, most) = match chars.next_if(|c| "*+?".contains(*c)) {
        Some('*') => (0, usize::MAX),
        Some('+') => (1, usize::MAX),
        Some(_) => (0, 1),
        None => (1, 1),
    };
    Some(Piece::Run { of, least, most })
}

fn bracketed(chars: &mut Peekable<Chars<'_>>) -> Option<Class> {
    let mut class = Class { negated: chars.next_if_eq(&'^').is_some(), ranges: Vec::new() };
    loop {
        match chars.next()? {
            ']' => return Some(class),
            '\\' => class.ranges.extend(escaped(chars.next()?)?),
            low if chars.next_if_eq(&'-').is_some() => match chars.next_if(|&c| c != ']') {
                Some(high) => class.ranges.push(low..=high),
                None => class.ranges.extend([low..=low, '-'..='-']),
            },
            c => class.ranges.push(c..=c),
        }
    }
}

fn escaped(c: char) -> Option<Vec<RangeInclusive<char>>> {
    match c {
        'd' => Some(vec!['0'..='9']),
        'w' => Some(vec!['0'..='9', 'a'..='z', 'A'..='Z', '_'..='_']),
        _ => (!c.is_alphanumeric()).then(|| vec![c..=c]),
    }
}
