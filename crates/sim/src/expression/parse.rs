//! Reads an expression. An error completes the sentence "the expression ...".

use std::cmp::Ordering::{self, Equal, Greater, Less};

use regex_lite::RegexBuilder;

use super::{Joiner, Node, Subject, Test};

/// ECS's limit, which also bounds the recursion.
const MOST_CHARACTERS: usize = 2000;
/// Counts within counts would let a short pattern compile to a huge one, and a file can hold
/// thousands of patterns.
const MOST_PATTERN_BYTES: usize = 1 << 13;

#[derive(Clone, Copy)]
enum Operator {
    Exists,
    Equals,
    In,
    Matches,
    Ordered(&'static [Ordering]),
}

/// Its two spellings, and whether it is a negation. `>=` comes before `>`, which begins it.
const OPERATORS: [([&str; 2], bool, Operator); 12] = [
    (["==", "equals"], false, Operator::Equals),
    (["!=", "not_equals"], true, Operator::Equals),
    ([">=", "greater_than_equal"], false, Operator::Ordered(&[Greater, Equal])),
    ([">", "greater_than"], false, Operator::Ordered(&[Greater])),
    (["<=", "less_than_equal"], false, Operator::Ordered(&[Less, Equal])),
    (["<", "less_than"], false, Operator::Ordered(&[Less])),
    (["exists", "exists"], false, Operator::Exists),
    (["!exists", "not_exists"], true, Operator::Exists),
    (["in", "in"], false, Operator::In),
    (["!in", "not_in"], true, Operator::In),
    (["=~", "matches"], false, Operator::Matches),
    (["!~", "not_matches"], true, Operator::Matches),
];

pub(super) fn parse(text: &str) -> Result<Node, String> {
    if text.len() > MOST_CHARACTERS {
        return Err(format!("is longer than {MOST_CHARACTERS} characters"));
    }
    let mut reader = Reader(text);
    let node = reader.chain()?;
    if reader.0.trim().is_empty() { Ok(node) } else { Err(reader.lacks("`and` or `or`")) }
}

/// ECS reads Java's regular expressions. These are the same, less look-around and back-references.
fn pattern(text: &str) -> Result<Test, String> {
    let compile = |pattern: &str| {
        let regex = RegexBuilder::new(pattern).size_limit(MOST_PATTERN_BYTES).build();
        regex.map_err(|_| format!("has a pattern that the simulator can't read: {text}"))
    };
    Ok(Test::Matches { part: compile(text)?, whole: compile(&format!("^(?:{text})$"))? })
}

/// The text that is left.
struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    fn lacks(&self, what: &str) -> String {
        match self.0.trim() {
            "" => format!("lacks {what} at its end"),
            rest => format!("lacks {what} before {rest:?}"),
        }
    }

    /// Takes a symbol, or a whole word, if it comes next.
    fn take(&mut self, token: &str) -> bool {
        let in_word = |c: char| c.is_alphanumeric() || c == '_';
        let rest = self.0.trim_start().strip_prefix(token);
        let rest = rest.filter(|rest| !(token.ends_with(in_word) && rest.starts_with(in_word)));
        self.0 = rest.unwrap_or(self.0);
        rest.is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.take(token) { Ok(()) } else { Err(self.lacks(&format!("`{token}`"))) }
    }

    fn take_until(&mut self, ends: impl Fn(char) -> bool) -> &'a str {
        let text = self.0.trim_start();
        let (taken, rest) = text.split_at(text.find(ends).unwrap_or(text.len()));
        self.0 = rest;
        taken
    }

    fn chain(&mut self) -> Result<Node, String> {
        let (first, mut rest) = (self.term()?, Vec::new());
        loop {
            let joiner = if self.take("and") || self.take("&&") {
                Joiner::And
            } else if self.take("or") || self.take("||") {
                Joiner::Or
            } else if rest.is_empty() {
                return Ok(first);
            } else {
                return Ok(Node::Chain(Box::new(first), rest));
            };
            rest.push((joiner, self.term()?));
        }
    }

    fn term(&mut self) -> Result<Node, String> {
        if self.take("not") || self.take("!") {
            return Ok(Node::Not(Box::new(self.term()?)));
        }
        if self.take("(") {
            let inner = self.chain()?;
            return self.expect(")").map(|()| inner);
        }
        let subject = self.subject()?;
        let found = OPERATORS.iter().find(|(names, ..)| names.iter().any(|name| self.take(name)));
        let &(_, negated, operator) = found.ok_or_else(|| self.lacks("an operator"))?;
        let test = match operator {
            Operator::Exists => Test::Exists,
            Operator::Equals => Test::Equals(self.argument("")?),
            Operator::In => Test::OneOf(self.list()?),
            Operator::Matches => pattern(&self.argument("")?)?,
            Operator::Ordered(wanted) => Test::Ordered(wanted, self.argument("")?),
        };
        Ok(Node::Comparison { subject, negated, test })
    }

    fn subject(&mut self) -> Result<Subject, String> {
        let start = Reader(self.0);
        Ok(match self.take_until(|c| c.is_whitespace() || "=!<>()".contains(c)) {
            "task:group" => Subject::TaskGroup,
            "ec2InstanceId" => Subject::InstanceId,
            "agentConnected" => Subject::AgentConnected,
            "agentVersion" => Subject::AgentVersion,
            "registeredAt" => Subject::RegisteredAt,
            "runningTasksCount" => Subject::RunningTasksCount,
            word => match word.strip_prefix("attribute:") {
                Some("") | None => return Err(start.lacks("a subject")),
                Some(name) => Subject::Attribute(name.to_owned()),
            },
        })
    }

    fn argument(&mut self, separators: &str) -> Result<String, String> {
        if self.take("'") {
            let (quoted, rest) = self.0.split_once('\'').ok_or("has a quote that isn't closed")?;
            self.0 = rest;
            return Ok(quoted.to_owned());
        }
        match self.take_until(|c| c.is_whitespace() || "()'".contains(c) || separators.contains(c))
        {
            "" => Err(self.lacks("an argument")),
            bare => Ok(bare.to_owned()),
        }
    }

    fn list(&mut self) -> Result<Vec<String>, String> {
        self.expect("[")?;
        let mut items = vec![self.argument(",]")?];
        while self.take(",") {
            items.push(self.argument(",]")?);
        }
        self.expect("]").map(|()| items)
    }
}
