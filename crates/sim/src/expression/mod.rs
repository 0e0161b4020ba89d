//! ECS's cluster query language, which `memberOf` constraints and listing filters are written in.

mod parse;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use regex_lite::Regex;

use crate::Dialect;

/// An expression that ECS would accept. Parse one from its text.
#[derive(Clone)]
pub struct Expression {
    text: String,
    root: Arc<Node>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Subject {
    Attribute(String),
    TaskGroup,
    InstanceId,
    AgentConnected,
    AgentVersion,
    RegisteredAt,
    RunningTasksCount,
}

/// A subject's values on one host: none if it is absent, and several only for `task:group`.
pub(crate) type Values<'a> = Vec<Cow<'a, str>>;

#[derive(Debug)]
enum Node {
    Comparison {
        subject: Subject,
        negated: bool,
        test: Test,
    },
    Not(Box<Node>),
    /// Kept flat, as the precedence of `and` over `or` is the dialect's to say.
    Chain(Box<Node>, Vec<(Joiner, Node)>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Joiner {
    And,
    Or,
}

#[derive(Debug)]
enum Test {
    Exists,
    Equals(String),
    OneOf(Vec<String>),
    Matches { part: Regex, whole: Regex },
    Ordered(&'static [Ordering], String),
}

impl FromStr for Expression {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let root = parse::parse(text).map_err(|why| format!("the expression {text:?} {why}"))?;
        Ok(Self { text: text.to_owned(), root: Arc::new(root) })
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.text, f)
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Expression {
    /// The instance id, if all that it says is `ec2InstanceId == ID`.
    pub(crate) fn sole_instance(&self) -> Option<&str> {
        match &*self.root {
            Node::Comparison { subject: Subject::InstanceId, negated: false, test } => match test {
                Test::Equals(id) => Some(id),
                Test::OneOf(ids) if ids.len() == 1 => Some(&ids[0]),
                _ => None,
            },
            _ => None,
        }
    }

    pub(crate) fn holds<'a>(
        &self,
        dialect: Dialect,
        host: &dyn Fn(&Subject) -> Values<'a>,
    ) -> bool {
        self.root.holds(dialect, host)
    }
}

impl Node {
    fn holds<'a>(&self, dialect: Dialect, host: &dyn Fn(&Subject) -> Values<'a>) -> bool {
        match self {
            Self::Not(inner) => !inner.holds(dialect, host),
            Self::Comparison { subject, negated, test } => {
                let values = host(subject);
                let compares_absent_attribute = values.is_empty()
                    && matches!(subject, Subject::Attribute(_))
                    && !matches!(test, Test::Exists);
                // `!=` matches no such host. What `!in` and `!~` do is unconfirmed.
                let is_known = matches!(test, Test::Equals(_));
                if compares_absent_attribute && (is_known || dialect.absent_fails_negations) {
                    return false;
                }
                values.iter().any(|value| test.passes(value, dialect)) != *negated
            }
            Self::Chain(first, rest) => {
                let (mut earlier_term, mut term) = (false, first.holds(dialect, host));
                for (joiner, node) in rest {
                    let next = node.holds(dialect, host);
                    match joiner {
                        Joiner::And => term &= next,
                        Joiner::Or if dialect.joins_left_to_right => term |= next,
                        Joiner::Or => (earlier_term, term) = (earlier_term || term, next),
                    }
                }
                earlier_term || term
            }
        }
    }
}

impl Test {
    fn passes(&self, value: &str, dialect: Dialect) -> bool {
        match self {
            Self::Exists => true,
            Self::Equals(item) => item == value,
            Self::OneOf(items) => items.iter().any(|item| item == value),
            Self::Matches { part, .. } if dialect.patterns_match_a_part => part.is_match(value),
            Self::Matches { whole, .. } => whole.is_match(value),
            Self::Ordered(wanted, bound) => {
                let numbers = numbers(value).zip(numbers(bound));
                wanted.contains(&match numbers.filter(|_| !dialect.orders_as_text) {
                    Some((value, bound)) => value.cmp(&bound),
                    None => value.cmp(bound),
                })
            }
        }
    }
}

/// A whole number, or the parts of a version.
fn numbers(text: &str) -> Option<Vec<u64>> {
    text.split('.').map(|part| part.parse().ok()).collect()
}
