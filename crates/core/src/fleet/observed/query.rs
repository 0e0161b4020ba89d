//! ECS's cluster query language, in which `memberOf` constraints are written.
//!
//! AWS leaves open whether `and` binds tighter than `or`, whether patterns are anchored, how values
//! are ordered, what `!in` and `!~` make of an absent attribute, and whether a negative test of
//! `task:group` is of any task or of all. Each is evaluated both ways, and where the answers differ
//! there is none.

use std::borrow::Cow;
use std::cmp::Ordering;

use regex_lite::Regex;
use winnow::ascii::multispace0;
use winnow::combinator::{alt, delimited, preceded, repeat, separated};
use winnow::error::ContextError;
use winnow::token::{take_till, take_while};
use winnow::{Parser, Result};

pub(crate) const TASK_GROUP: &str = "task:group";
/// Each `(`, `!` and `not` is a level of recursion.
const MOST_NESTING: usize = 64;

/// What a host has for a subject.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Fact<'a> {
    Is(&'a str),
    /// A value for each of its tasks.
    Each(Vec<Cow<'a, str>>),
    Absent,
    /// Ballast doesn't read it, or it changes from moment to moment.
    Unknown,
}

#[derive(Debug)]
pub(crate) struct Query<'a> {
    pub(crate) text: &'a str,
    /// `None` if it can't be parsed.
    tree: Option<Node<'a>>,
}

#[derive(Debug)]
enum Node<'a> {
    Test(&'a str, Test<'a>),
    Not(Box<Node<'a>>),
    Chain(Box<Node<'a>>, Vec<(Join, Node<'a>)>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Join {
    And,
    Or,
}

#[derive(Debug, Clone)]
enum Test<'a> {
    Exists(bool),
    Differs(&'a str),
    /// Whether the value is to be among these, or not.
    Among(bool, Vec<&'a str>),
    /// The orderings of the value to the argument that pass.
    Ordered(&'static [Ordering], &'a str),
    /// Whether it is to match; then the pattern as written, and anchored.
    Matches(bool, [Regex; 2]),
}

impl<'a> Query<'a> {
    pub(crate) fn parse(text: &'a str) -> Self {
        let nesting = text.matches(['(', '!']).count() + text.to_lowercase().matches("not").count();
        let tree = (nesting <= MOST_NESTING).then(|| chain.parse(text).ok()).flatten();
        Self { text, tree }
    }

    /// Whether a host with these facts matches, or `None` if that can't be judged.
    pub(crate) fn judge<'h>(&self, facts: &dyn Fn(&str) -> Fact<'h>) -> Option<bool> {
        self.tree.as_ref()?.judge(facts)
    }
}

impl Node<'_> {
    fn judge<'h>(&self, facts: &dyn Fn(&str) -> Fact<'h>) -> Option<bool> {
        match self {
            Self::Test(subject, test) => test.judge(facts(subject)),
            Self::Not(node) => node.judge(facts).map(|holds| !holds),
            Self::Chain(first, rest) => {
                let first = first.judge(facts);
                // With `and` first, the chain is `closed or open`.
                let (mut left_to_right, mut closed, mut open) = (first, Some(false), first);
                for (join, node) in rest {
                    let next = node.judge(facts);
                    left_to_right = join.of(left_to_right, next);
                    (closed, open) = match join {
                        Join::And => (closed, join.of(open, next)),
                        Join::Or => (join.of(closed, open), next),
                    };
                }
                agreed(left_to_right?, Join::Or.of(closed, open)?)
            }
        }
    }
}

impl Join {
    /// One side can settle it while the other is unknown.
    fn of(self, left: Option<bool>, right: Option<bool>) -> Option<bool> {
        let settling = Some(self == Self::Or);
        if left == settling || right == settling { settling } else { left.and(right) }
    }
}

impl Test<'_> {
    fn is_negative(&self) -> bool {
        use Test::*;
        matches!(self, Exists(false) | Differs(_) | Among(false, _) | Matches(false, _))
    }

    fn judge(&self, fact: Fact<'_>) -> Option<bool> {
        match (self, fact) {
            (_, Fact::Unknown) => None,
            (_, Fact::Each(values)) => {
                let each = values.iter().map(|value| self.judge(Fact::Is(value)));
                let each: Vec<bool> = each.collect::<Option<_>>()?;
                let (any, all) = (each.contains(&true), !each.contains(&false));
                if self.is_negative() { agreed(any, all) } else { Some(any) }
            }
            (Self::Exists(wanted), fact) => Some(*wanted == (fact != Fact::Absent)),
            (Self::Among(false, _) | Self::Matches(false, _), Fact::Absent) => None,
            (_, Fact::Absent) => Some(false),
            (Self::Differs(other), Fact::Is(value)) => Some(value != *other),
            (Self::Among(wanted, values), Fact::Is(value)) => {
                Some(*wanted == values.contains(&value))
            }
            (Self::Matches(wanted, [anywhere, whole]), Fact::Is(value)) => {
                agreed(anywhere.is_match(value), whole.is_match(value)).map(|is| is == *wanted)
            }
            (Self::Ordered(passing, argument), Fact::Is(value)) => {
                let as_text = value.cmp(argument);
                let numbers = value.parse::<f64>().ok().zip(argument.parse::<f64>().ok());
                let as_numbers = numbers.map_or(as_text, |(a, b)| a.total_cmp(&b));
                agreed(passing.contains(&as_text), passing.contains(&as_numbers))
            }
        }
    }
}

fn agreed(one: bool, other: bool) -> Option<bool> {
    (one == other).then_some(one)
}

fn chain<'a>(input: &mut &'a str) -> Result<Node<'a>> {
    let and = alt((keyword("and"), symbol("&&"))).value(Join::And);
    let or = alt((keyword("or"), symbol("||"))).value(Join::Or);
    let (first, rest) = (term, repeat(0.., (alt((and, or)), term))).parse_next(input)?;
    Ok(Node::Chain(Box::new(first), rest))
}

fn term<'a>(input: &mut &'a str) -> Result<Node<'a>> {
    alt((
        preceded(alt((keyword("not"), symbol("!"))), term).map(|node| Node::Not(node.into())),
        delimited(symbol("("), chain, symbol(")")),
        (word, test).map(|(subject, test)| Node::Test(subject, test)),
    ))
    .parse_next(input)
}

fn test<'a>(input: &mut &'a str) -> Result<Test<'a>> {
    use Ordering::{Equal, Greater, Less};
    let operator = |sign, name| alt((symbol(sign), keyword(name)));
    let one = || argument.map(|value| vec![value]);
    let list = || delimited(symbol("["), separated(1.., argument, symbol(",")), symbol("]"));
    let ordered = |passing| argument.map(move |value| Test::Ordered(passing, value));
    let presence = alt((
        keyword("exists").value(Test::Exists(true)),
        operator("!exists", "not_exists").value(Test::Exists(false)),
    ));
    let equality = alt((
        preceded(operator("==", "equals"), one()).map(|values| Test::Among(true, values)),
        preceded(operator("!=", "not_equals"), argument).map(Test::Differs),
        preceded(keyword("in"), list()).map(|values| Test::Among(true, values)),
        preceded(operator("!in", "not_in"), list()).map(|values| Test::Among(false, values)),
    ));
    let matching = alt((
        preceded(operator("=~", "matches"), pattern).map(|both| Test::Matches(true, both)),
        preceded(operator("!~", "not_matches"), pattern).map(|both| Test::Matches(false, both)),
    ));
    let order = alt((
        preceded(operator(">=", "greater_than_equal"), ordered(&[Greater, Equal])),
        preceded(operator(">", "greater_than"), ordered(&[Greater])),
        preceded(operator("<=", "less_than_equal"), ordered(&[Less, Equal])),
        preceded(operator("<", "less_than"), ordered(&[Less])),
    ));
    alt((presence, equality, matching, order)).parse_next(input)
}

fn pattern(input: &mut &str) -> Result<[Regex; 2]> {
    // Unlike other bare values, a pattern may hold brackets and bars.
    let bare = take_till(1.., |c: char| c.is_whitespace() || "()'".contains(c));
    let compile =
        |text: &str| Some([Regex::new(text).ok()?, Regex::new(&format!("^(?:{text})$")).ok()?]);
    spaced(alt((quoted, bare))).verify_map(compile).parse_next(input)
}

fn argument<'a>(input: &mut &'a str) -> Result<&'a str> {
    alt((spaced(quoted), word)).parse_next(input)
}

fn quoted<'a>(input: &mut &'a str) -> Result<&'a str> {
    delimited('\'', take_till(0.., '\''), '\'').parse_next(input)
}

/// The characters of an attribute's name or value. With any other, such as `*`, there is no answer.
fn word<'a>(input: &mut &'a str) -> Result<&'a str> {
    spaced(take_while(1.., |c: char| c.is_alphanumeric() || "-_.@/\\:".contains(c)))
        .parse_next(input)
}

fn keyword<'a>(name: &'static str) -> impl Parser<&'a str, &'a str, ContextError> {
    word.verify(move |found: &str| found.eq_ignore_ascii_case(name))
}

fn symbol<'a>(text: &'static str) -> impl Parser<&'a str, &'a str, ContextError> {
    spaced(text)
}

fn spaced<'a, T>(
    parser: impl Parser<&'a str, T, ContextError>,
) -> impl Parser<&'a str, T, ContextError> {
    delimited(multispace0, parser, multispace0)
}
