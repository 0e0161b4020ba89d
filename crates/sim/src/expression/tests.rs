use super::*;

fn holds(text: &str, dialect: Dialect) -> bool {
    let host = |subject: &Subject| -> Values<'static> {
        let values: &[&str] = match subject {
            Subject::Attribute(name) if name == "ecs.instance-type" => &["m5.xlarge"],
            Subject::Attribute(name) if name == "rack" => &["10"],
            Subject::TaskGroup => &["service:web", "service:db"],
            Subject::AgentVersion => &["1.100.0"],
            _ => &[],
        };
        values.iter().map(|&value| value.into()).collect()
    };
    text.parse::<Expression>().unwrap().holds(dialect, &host)
}

#[test]
fn each_operator_is_judged() {
    for (text, expected) in [
        ("attribute:ecs.instance-type == m5.xlarge", true),
        ("attribute:ecs.instance-type=='m5.large'", false),
        ("attribute:ecs.instance-type not_equals m5.large", true),
        ("attribute:ecs.instance-type in [c5.large, 'm5.xlarge']", true),
        ("attribute:ecs.instance-type !in [c5.large,m5.xlarge]", false),
        ("attribute:ecs.instance-type =~ m5.*", true),
        (r"attribute:ecs.instance-type matches [cm]\d\.x?large", true),
        ("attribute:ecs.instance-type =~ t3.*|m[^5].+", false),
        ("attribute:ecs.instance-type !~ g4dn.*", true),
        ("attribute:gpu != yes", false),
        ("task:group != service:none", true),
        ("attribute:rack exists && attribute:gpu !exists", true),
        ("attribute:rack >= 10 and attribute:rack less_than 11", true),
        ("attribute:rack > 10 || attribute:gpu == yes", false),
        ("agentVersion > 1.99.0", true),
        ("task:group == service:db", true),
        ("not(task:group == service:db)", false),
        ("!(attribute:gpu exists or attribute:rack == 9) and attribute:rack <= 10", true),
    ] {
        assert_eq!(holds(text, Dialect::default()), expected, "{text}");
    }
}

#[test]
fn each_switch_of_the_dialect_turns_an_answer() {
    let usual = Dialect::default();
    for (text, other) in [
        ("attribute:gpu !in [yes]", Dialect { absent_fails_negations: true, ..usual }),
        ("attribute:ecs.instance-type !~ large", Dialect { patterns_match_a_part: true, ..usual }),
        ("attribute:rack > 9", Dialect { orders_as_text: true, ..usual }),
        (
            "attribute:rack exists or attribute:a exists and attribute:b exists",
            Dialect { joins_left_to_right: true, ..usual },
        ),
    ] {
        assert_eq!((holds(text, usual), holds(text, other)), (true, false), "{text}");
    }
}

#[test]
fn a_malformed_expression_is_refused_with_its_place() {
    for (text, why) in [
        ("", "lacks a subject at its end"),
        ("color == red", "lacks a subject before \"color == red\""),
        ("attribute:a is b", "lacks an operator before \"is b\""),
        ("attribute:a ==", "lacks an argument at its end"),
        ("attribute:a in [b", "lacks `]` at its end"),
        ("(attribute:a exists", "lacks `)` at its end"),
        ("attribute:a == b c", "lacks `and` or `or` before \"c\""),
        ("ec2InstanceId == 'i-1", "has a quote that isn't closed"),
        ("attribute:a =~ *", "can't read: *"),
    ] {
        let error = text.parse::<Expression>().unwrap_err();
        assert!(error.ends_with(why), "{error}");
    }
}
