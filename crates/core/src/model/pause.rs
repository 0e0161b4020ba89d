//! A pause of a group's scale-in, as it is written on the group.
//!
//! It is written twice. The tag needs no permission beyond describing the group, but Terraform
//! removes a tag that it doesn't declare. It leaves such a scaling policy alone, so a disabled one
//! has the pause in its name. Neither depends on the scaler's record.

use jiff::Timestamp;

/// The key of the tag, and how the name of the scaling policy begins.
pub const PAUSE_TAG: &str = "ballast.paused";
const UNTIL: &str = "until-";

/// The longer of two is the greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pause {
    Until(Timestamp),
    UntilResumed,
}

impl Pause {
    /// The pause in a group's tags.
    pub fn of_tags<'a>(tags: impl IntoIterator<Item = (&'a str, &'a str)>) -> Option<Self> {
        let value = tags.into_iter().find(|&(key, _)| key == PAUSE_TAG)?.1.trim();
        (!value.eq_ignore_ascii_case("false")).then(|| Self::read(value))
    }

    /// The pause in a scaling policy's name.
    pub fn of_policy(name: &str) -> Option<Self> {
        let rest = name.strip_prefix(PAUSE_TAG)?;
        rest.strip_prefix('-').or(rest.is_empty().then_some("")).map(Self::read)
    }

    /// A pause whose end can't be read has none.
    fn read(text: &str) -> Self {
        let end = text.strip_prefix(UNTIL).and_then(|end| end.parse().ok());
        end.map_or(Self::UntilResumed, Self::Until)
    }

    pub fn tag_value(self) -> String {
        // No colon, which would break up a policy's ARN.
        let until = |end: Timestamp| format!("{UNTIL}{}", end.strftime("%Y%m%dT%H%M%SZ"));
        self.end().map_or("true".to_owned(), until)
    }

    pub fn policy_name(self) -> String {
        match self {
            Self::Until(_) => format!("{PAUSE_TAG}-{}", self.tag_value()),
            Self::UntilResumed => PAUSE_TAG.to_owned(),
        }
    }

    pub fn end(self) -> Option<Timestamp> {
        match self {
            Self::Until(end) => Some(end),
            Self::UntilResumed => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Group;

    fn at(time: &str) -> Timestamp {
        format!("2026-03-01T{time}:00Z").parse().unwrap()
    }

    #[test]
    fn a_pause_reads_back_from_both_places() {
        for pause in [Pause::Until(at("12:30")), Pause::UntilResumed] {
            assert_eq!(Pause::of_tags([(PAUSE_TAG, &*pause.tag_value())]), Some(pause));
            assert_eq!(Pause::of_policy(&pause.policy_name()), Some(pause));
        }
        assert_eq!(
            Pause::Until(at("12:30")).policy_name(),
            "ballast.paused-until-20260301T123000Z"
        );
    }

    #[test]
    fn a_pause_whose_end_cannot_be_read_has_none() {
        for value in
            ["true", "", "until-", "until-noon", "until-20260301T1230", "2001-01-01T00:00Z"]
        {
            assert_eq!(Pause::of_tags([(PAUSE_TAG, value)]), Some(Pause::UntilResumed), "{value}");
            let name = format!("{PAUSE_TAG}-{value}");
            assert_eq!(Pause::of_policy(&name), Some(Pause::UntilResumed), "{name}");
        }
    }

    #[test]
    fn nothing_else_is_a_pause() {
        assert_eq!(Pause::of_tags([(PAUSE_TAG, " False"), ("paused", "true")]), None);
        for name in ["scale-in", "ballast.paused2", "my-ballast.paused"] {
            assert_eq!(Pause::of_policy(name), None, "{name}");
        }
    }

    #[test]
    fn a_group_obeys_the_longest_pause_that_has_not_ended() {
        let until = |time| Pause::Until(at(time));
        for (pauses, paused, end) in [
            (vec![until("12:00")], false, None),
            (vec![until("12:01"), until("11:00")], true, Some(at("12:01"))),
            (vec![until("14:00"), until("13:00")], true, Some(at("14:00"))),
            (vec![Pause::UntilResumed, until("13:00")], true, None),
            (vec![until("13:00"), Pause::UntilResumed], true, None),
        ] {
            let mut group = Group::default();
            group.add_pauses(pauses.clone(), at("12:00"));
            assert_eq!((group.paused, group.paused_until), (paused, end), "{pauses:?}");
        }
    }
}
