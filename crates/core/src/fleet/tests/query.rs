//! The cluster query language.

use proptest::prelude::*;
use proptest::sample::select;

use crate::fixtures::for_all;
use crate::fleet::observed::query::{Fact, Query};

fn judge(text: &str) -> Option<bool> {
    Query::parse(text).judge(&|subject| match subject {
        "type" => Fact::Is("m5.large"),
        "rack" => Fact::Is("9"),
        "team" => Fact::Is("data and ops"),
        "gpu" => Fact::Absent,
        "task:group" => Fact::Each(vec!["web".into(), "logs".into()]),
        _ => Fact::Unknown,
    })
}

#[test]
fn each_operator_has_a_sign_and_a_name() {
    for (sign, name, argument, expected) in [
        ("==", "equals", "m5.large", true),
        ("!=", "not_equals", "'m5.large'", false),
        (">", "greater_than", "m5.large", false),
        (">=", "greater_than_equal", "m5.large", true),
        ("<", "less_than", "t3", true),
        ("<=", "less_than_equal", "c5", false),
        ("exists", "EXISTS", "", true),
        ("!exists", "not_exists", "", false),
        ("in", "IN", "[t3.micro, 'm5.large']", true),
        ("!in", "not_in", "[t3.micro,m5.large]", false),
        ("=~", "matches", "[cm]5.*", true),
        ("!~", "not_matches", "t3.*", true),
    ] {
        for operator in [sign, name] {
            assert_eq!(judge(&format!("type {operator} {argument}")), Some(expected), "{operator}");
        }
    }
    assert_eq!(judge("team=='data and ops'&&!(gpu exists)"), Some(true));
}

#[test]
fn what_aws_leaves_open_has_no_answer() {
    for (text, expected) in [
        ("gpu != a100", Some(false)),
        ("gpu !in [a100]", None),
        ("gpu == a100", Some(false)),
        ("type =~ m5", None),
        ("rack > 10", None),
        ("rack > 8", Some(true)),
        ("type exists or rack exists and gpu exists", None),
        ("type exists or (rack exists and gpu exists)", Some(true)),
        ("agentVersion == 1", None),
        ("agentVersion == 1 and gpu exists", Some(false)),
        ("agentVersion == 1 or type exists", Some(true)),
        ("task:group == web", Some(true)),
        ("not(task:group == db)", Some(true)),
        ("task:group != db", Some(true)),
        ("task:group != web", None),
    ] {
        assert_eq!(judge(text), expected, "{text}");
    }
}

#[test]
fn what_cannot_be_parsed_has_no_answer() {
    let deep = format!("{}type exists{}", "(".repeat(5000), ")".repeat(5000));
    for text in
        ["", "type", "type ==", "type == m5.*", "(type exists", "type =~ '('", "type in []", &deep]
    {
        assert_eq!(judge(text), None, "{text}");
    }
}

#[test]
fn any_bracketed_expression_means_what_its_logic_does() {
    let leaves =
        select(vec![("type exists", true), ("gpu exists", false), ("rack in [1, 9]", true)]);
    let leaves = leaves.prop_map(|(text, value)| (text.to_owned(), value));
    let expressions = leaves.prop_recursive(4, 16, 2, |inner| {
        let pair = || (inner.clone(), inner.clone());
        prop_oneof![
            (inner.clone(), select(vec!["not ", "!"]))
                .prop_map(|((a, x), not)| (format!("{not}({a})"), !x)),
            pair().prop_map(|((a, x), (b, y))| (format!("({a}) and ({b})"), x && y)),
            pair().prop_map(|((a, x), (b, y))| (format!("({a})||({b})"), x || y)),
        ]
    });
    for_all(expressions, |(text, value)| assert_eq!(judge(&text), Some(value), "{text}"));
}

#[test]
fn no_text_panics_and_negation_never_agrees_with_it() {
    let words = [
        "type", "gpu", "exists", "==", "=~", "in", "[", "]", ",", "'", "and", "||", "not", "é", "*",
    ];
    let texts =
        proptest::collection::vec(select(words.to_vec()), 0..8).prop_map(|words| words.join(" "));
    for_all(prop_oneof![texts, any::<String>()], |text| {
        assert!(judge(&text).is_none_or(|answer| judge(&format!("not ({text})")) != Some(answer)));
    });
}
